"""Prints where under a prefix this Python looks for packages, or else would. For configure."""

import os
import site
import sys

prefix = os.path.normpath(sys.argv[1])
searched = [os.path.relpath(folder, prefix) for folder in site.getsitepackages()]
inside = [folder for folder in searched if folder.startswith(("lib/", "lib64/"))]
print(inside[0] if inside else "lib/python{}.{}/site-packages".format(*sys.version_info))
