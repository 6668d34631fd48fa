"""A company's network: nginx with the manual's lines, a private authority, and a proxy on the way out."""

import base64
import functools
import os
import pathlib
import re
import select
import socket
import socketserver
import subprocess
import threading
import unittest
import unittest.mock

from kit import ACK, FOLDER, Buyer, Daemon, fetch, free_port, listening, start

HERE = FOLDER / "company"
MANUAL = pathlib.Path(os.environ["ACK_MANUAL"]) / "network.md"
PASSWORD = "staff:p@ss"


class Tunnel(socketserver.StreamRequestHandler):
    """Only this proxy knows where the company's names are: all at nginx."""

    def handle(self):
        head = b"".join(iter(lambda: self.rfile.readline().strip(b"\r\n"), b""))
        if not head.startswith(b"CONNECT ") or base64.b64encode(PASSWORD.encode()) not in head:
            return self.wfile.write(b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n")
        with socket.create_connection(("127.0.0.1", self.server.nginx_port)) as nginx:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {nginx: self.connection, self.connection: nginx}
            try:
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                    other[ready].sendall(data)
            except ConnectionError:
                pass


def certify():
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    leaf = "-addext subjectAltName=DNS:*.corp.invalid -addext basicConstraints=CA:FALSE -CA ca.pem -CAkey ca.key"
    for rest in ["-keyout ca.key -out ca.pem -subj /CN=authority", f"-keyout key.pem -out cert.pem -subj /CN=corp {leaf}"]:
        subprocess.run(f"{new} {rest}".split(), cwd=HERE, check=True, capture_output=True)


def daemon(command, name, origin, network, rest):
    file = HERE / f"{name}.toml"
    file.write_text(f"origin = '{origin}'\nlisten = '127.0.0.1:0'\nagent = '{name}'\n{rest}\n{network}")
    return Daemon(command, "--config", file).said["address"]


@functools.cache
def company():
    """Starts it all, and yields the URL of the proxy."""
    HERE.mkdir()
    certify()
    tunnel = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel)
    tunnel.daemon_threads, tunnel.nginx_port, plain_port = True, free_port(), free_port()
    threading.Thread(target=tunnel.serve_forever, daemon=True).start()
    proxy = f"http://{PASSWORD.replace('@', '%40')}@127.0.0.1:{tunnel.server_address[1]}"
    network = f"[network]\nallow = ['*.corp.invalid']\nca_file = 'ca.pem'\nproxy = '{proxy}'"

    services = "[receipts]\n[ledger]\nplay_money = ['100 USD']\n[payments]\npayers = 'any'"
    selling = (
        f"upstream = 'http://127.0.0.1:{plain_port}'\ntrust = 'any'\nreceipt_issuer = 'https://pay.corp.invalid'\n"
        "[[route]]\npath = '/*'\nprice = '0.05 USD'"
    )
    whole, prefixed, common = re.findall(r"```nginx\n(.*?)```", MANUAL.read_text(), re.S)
    sites = [
        ("pay", "serve", "", services, whole),
        ("whole", "proxy", "", selling, whole),
        ("prefixed", "proxy", "/v1", selling, prefixed),
        ("decoding", "proxy", "/v1", selling, "location /v1/ { proxy_pass http://backend/; }"),
    ]
    blocks = [f"server {{ listen 127.0.0.1:{plain_port}; large_client_header_buffers 4 32k; return 200 $request_uri; }}"]
    for name, command, path, rest, location in sites:
        address = daemon(command, name, f"https://{name}.corp.invalid{path}", network, rest)
        blocks.append(f"upstream {name} {{ server {address}; }}")
        lines = common + location.replace("//backend", f"//{name}")
        blocks.append(f"server {{ listen 127.0.0.1:{tunnel.nginx_port} ssl; server_name {name}.corp.invalid; {lines} }}")
    folders = " ".join(f"{kind}_temp_path temp;" for kind in ["client_body", "fastcgi", "proxy", "scgi", "uwsgi"])
    (HERE / "nginx.conf").write_text(
        f"daemon off; master_process off; pid nginx.pid; events {{}} http {{ access_log access.log; {folders} "
        f"ssl_certificate cert.pem; ssl_certificate_key key.pem; {' '.join(blocks)} }}"
    )
    listening(start("nginx", "-p", HERE, "-c", "nginx.conf", "-e", "stderr"), tunnel.nginx_port)
    return proxy


def flags():
    return ["--agent", Buyer().folder, "--wallet", "https://pay.corp.invalid", "--budget", "1.00 USD"]


def behind_the_proxy():
    return unittest.mock.patch.dict("os.environ", HTTPS_PROXY=company(), NO_PROXY="")


def call(url, *words):
    with behind_the_proxy():
        return subprocess.run([ACK, "call", url, *flags(), *words], capture_output=True, text=True, timeout=120)


class Company(unittest.TestCase):
    def test_the_manuals_nginx_lines_leave_every_path_as_it_was_signed(self):
        company()
        for origin in ["https://whole.corp.invalid", "https://prefixed.corp.invalid/v1"]:
            for target in ["/users/a%40b?q=%2f+%20", "/users/a@b", "/caf%c3%a9%20%2B"]:
                run = call(origin + target, "--ca-file", HERE / "ca.pem", "-H", "X-Long: " + "a" * 16000)
                self.assertEqual((run.returncode, run.stdout.strip()), (0, target), run)
        self.assertIn("/receipts/status/", (HERE / "access.log").read_text())

    def test_nginx_that_decodes_the_path_is_named_in_the_refusal(self):
        company()
        run = call("https://decoding.corp.invalid/v1/users/a%40b", "--ca-file", HERE / "ca.pem")
        self.assertEqual(run.returncode, 1, run)
        self.assertRegex(run.stderr, r"decoding\.corp\.invalid/v1/users/a@b.*`proxy_pass` has a path")

    def test_the_private_authority_counts_only_where_it_is_named(self):
        run = call("https://whole.corp.invalid/report")
        self.assertEqual(run.returncode, 3, run)
        self.assertIn("UnknownIssuer", run.stderr)

    def test_the_wallet_buys_through_the_proxy(self):
        with behind_the_proxy():
            seller = ["--to", "https://whole.corp.invalid", "--ca-file", HERE / "ca.pem"]
            wallet = Daemon("wallet", "--port", 0, *flags(), *seller)
        token = pathlib.Path(wallet.said["tokenFile"]).read_text().strip()
        answer = fetch(f"{wallet.url}/report", {"ACK-Wallet-Token": token})
        self.assertEqual((answer.read(), answer.headers["ACK-Paid"]), (b"/report", "0.05 USD"))
