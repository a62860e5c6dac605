"""The portal behind real nginx, which logs people in, and a browser that uses it."""

import base64
import contextlib
import os

from servers import Server, find_program

NGINX_CONFIG = """
daemon off; master_process off; pid nginx.pid; error_log error.log;
events {{}}
http {{
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    server {{ listen {address}:{port}; {lines} }}
}}
"""


def shipped_lines(prefix, socket):
    lines = (prefix / "share/jobstats/jobstats-nginx.conf").read_text()
    return lines.replace(f"{prefix}/var/run/jobstats-serve-proxy.socket", str(socket))


@contextlib.contextmanager
def nginx_with(lines, folder, users=()):
    """Gives the portal's address."""
    folder.mkdir()
    server = Server(folder)
    config = NGINX_CONFIG.format(address=server.address, port=server.port, lines=lines)
    (folder / "nginx.conf").write_text(("user root;" if os.geteuid() == 0 else "") + config)
    logins = "".join(f"{user}:{{PLAIN}}{user}-password\n" for user in users)
    (folder / "jobstats.htpasswd").write_text(logins)
    try:
        server.launch([find_program("nginx"), "-p", folder, "-c", "nginx.conf"])
        yield f"http://{server.address}:{server.port}/jobstats/"
    finally:
        server.stop()


class Visitor:
    """A Browser whose actions wait until the portal has all its answers."""

    def __init__(self, browser, url):
        self.browser, self.url = browser, url

    def __getattr__(self, name):
        return getattr(self.browser, name)

    def log_in(self, user, view="", width=1280):
        login = base64.b64encode(f"{user}:{user}-password".encode()).decode()
        self.driver.get("about:blank")
        self.driver.execute_cdp_cmd("Network.enable", {})
        self.driver.execute_cdp_cmd(
            "Network.setExtraHTTPHeaders", {"headers": {"Authorization": f"Basic {login}"}}
        )
        self.browser.open(self.url + (view and f"#{view}"), width)
        self.rest()

    def rest(self):
        self.settle()
        self.wait(lambda: self.texts("#page > *") and not self.texts('[aria-busy="true"]'))

    def click(self, selector):
        self.browser.click(selector)
        self.rest()

    def follow(self, text, within="#page"):
        """Clicks the first link that has this text."""
        self.script("document.querySelector('[data-next]')?.removeAttribute('data-next')")
        self.script(
            "[...document.querySelectorAll(arguments[1] + ' a')]"
            ".find((link) => link.textContent === arguments[0]).dataset.next = ''",
            *(text, within),
        )
        self.click("[data-next]")

    def type(self, selector, text):
        self.browser.type(selector, text)
        self.rest()

    def back(self):
        self.driver.back()
        self.rest()

    def let_time_pass(self, seconds):
        self.script(
            "const [now, seconds] = [Date.now, arguments[0]];"
            "Date.now = () => now() + 1000 * seconds;"
            "document.dispatchEvent(new Event('visibilitychange'))",
            seconds,
        )

    def view(self):
        return self.driver.current_url.partition("#")[2]

    def tiles(self):
        return dict(zip(self.texts(".tile h3"), self.texts(".tile .figure"), strict=True))

    def check(self):
        """The console shows only refusals, so the page kept to its policy, and to its own path."""
        assert [text for text in self.complaints() if "Failed to load resource" not in text] == []
        assert all(url.startswith((self.url, "data:")) for url in self.requests())
