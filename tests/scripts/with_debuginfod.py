#!/usr/bin/env python3
"""with_debuginfod.py FOLDER COMMAND: runs a shell command while FOLDER is served on loopback.

The server's address is in DEBUGINFOD_URLS. Each request is logged to standard error.
"""
import os
import subprocess
import sys
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=sys.argv[1]))
Thread(target=server.serve_forever, daemon=True).start()
os.environ["DEBUGINFOD_URLS"] = f"http://127.0.0.1:{server.server_port}"
os.environ["DEBUGINFOD_CACHE_PATH"] = os.path.abspath(f"{sys.argv[1]}.cache")
os.environ["no_proxy"] = "*"
sys.exit(subprocess.call(sys.argv[2], shell=True))
