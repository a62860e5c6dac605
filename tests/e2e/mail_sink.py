"""A real SMTP server on loopback, and a real sendmail program, msmtp, that delivers to it.

As a script, with a folder and a port, it is that server.
"""

import email
import email.policy
import socket
import sys
import threading
from pathlib import Path

from aiosmtpd.controller import Controller


class Handler:
    """Keeps each mail in a file. It refuses the addresses in the file `refused`."""

    def __init__(self, folder):
        self.folder = folder

    async def handle_RCPT(self, _server, _session, envelope, address, _options):
        if address in (self.folder / "refused").read_text().split():
            return "451 try again later"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, _server, _session, envelope):
        draft = self.folder / "draft"
        draft.write_bytes(
            f"Envelope: {','.join(envelope.rcpt_tos)}\r\n".encode() + envelope.original_content
        )
        draft.rename(self.folder / f"{len(list(self.folder.glob('*.eml'))):04}.eml")
        return "250 OK"


def start_server(folder, port):
    server = Controller(Handler(folder), hostname="127.0.0.1", port=port, server_hostname="sink")
    server.start()
    return server


def write_script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


class Sink:
    def __init__(self, folder):
        folder.mkdir()
        self.folder, self.n_taken = folder, 0
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.msmtp = f"msmtp --host=127.0.0.1 --port={self.port}"
        self.sendmail = write_script(folder / "sendmail", f'exec {self.msmtp} "$@"')
        self.refuse()

    def refuse(self, *addresses):
        (self.folder / "refused").write_text(" ".join(addresses))

    def count(self):
        return len(list(self.folder.glob("*.eml"))) - self.n_taken

    def take(self):
        """The mails that have come since the last call."""
        mails = []
        for path in sorted(self.folder.glob("*.eml"))[self.n_taken :]:
            raw = path.read_bytes()
            assert raw.isascii() and max(map(len, raw.splitlines())) <= 998
            mail = email.message_from_bytes(raw, policy=email.policy.default)
            mail.text = mail.get_content().replace("\r\n", "\n")
            mails.append(mail)
        self.n_taken += len(mails)
        return mails

    def readers(self):
        return sorted(mail["Envelope"].split("@")[0] for mail in self.take())


if __name__ == "__main__":
    start_server(Path(sys.argv[1]), int(sys.argv[2]))
    (Path(sys.argv[1]) / "ready").touch()
    threading.Event().wait()
