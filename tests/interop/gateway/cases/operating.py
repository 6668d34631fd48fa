"""The proxy as its operator meets it."""

import concurrent.futures
import json
import os
import pathlib
import re
import signal
import subprocess
import threading
import unittest.mock

from websockets.sync.client import connect

from kit import ACK, FOLDER, Buyer, Proxy, ack, eventually, fetch, raw, seller

OPEN = "[[route]]\npath = '/*'\nopen = true\n"


def certify():
    """Writes a new self-signed certificate in place of the last."""
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem"
    names = "-subj /CN=localhost -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE"
    subprocess.run(f"{command} {names}".split(), cwd=FOLDER, check=True, capture_output=True)


def reload(proxy, message="read the settings again"):
    def said():
        return [line for line in proxy.logged() if line["message"] == message]

    before = len(said())
    proxy.process.send_signal(signal.SIGHUP)
    return eventually(lambda: said()[before:])[0]


class Operating(unittest.TestCase):
    def test_tls_serves_both_versions_of_http_and_is_renewed_by_a_reload(self):
        certify()
        proxy = Proxy(seller("nginx.conf"), "tls = { certificate = 'cert.pem', key = 'key.pem' }\n" + OPEN, "https")

        def curl(version):
            command = ["curl", "-s", "--cacert", FOLDER / "cert.pem", version, "-w", " %{http_version}", proxy.url]
            return subprocess.run(command, capture_output=True, text=True).stdout

        self.assertEqual([curl("--http1.1"), curl("--http2")], ["free 1.1", "free 2"])
        certify()
        self.assertEqual(curl("--http2"), " 0")
        reload(proxy)
        self.assertEqual(curl("--http2"), "free 2")

        # The first proxy is the upstream of two more, and only one of them trusts its certificate.
        self.assertEqual(raw(Proxy(proxy.url, OPEN).url, "GET", "/")[0], 502)
        with unittest.mock.patch.dict("os.environ", SSL_CERT_FILE=str(FOLDER / "cert.pem")):
            trusting = Proxy(proxy.url, OPEN)
        self.assertEqual(fetch(trusting.url).headers.get_all("Via"), ["1.1 ack", "2 ack"])

    def test_a_websocket_passes(self):
        with connect(Proxy(seller("shop.py"), OPEN).url.replace("http", "ws") + "/talk") as socket:
            socket.send("hello")
            self.assertEqual(socket.recv(), "heard hello")

    def test_reloading_drops_no_request_and_a_wrong_file_changes_nothing(self):
        proxy, done = Proxy(seller("nginx.conf"), OPEN), threading.Event()

        def load():
            answers = set()
            for _ in range(5000):
                answers.add(raw(proxy.url, "GET", "/other"))
                if done.is_set():
                    break
            return answers

        with concurrent.futures.ThreadPoolExecutor() as pool:
            loads = [pool.submit(load) for _ in range(3)]
            proxy.file.write_text(proxy.top + OPEN + "[[route]]\npath = '/report'\nprice = '1 USD'\n")
            for _ in range(10):
                reload(proxy)
            proxy.file.write_text(proxy.top + OPEN + "prize = 1\n")
            cause = reload(proxy, "the settings stay as they were")["cause"]
            done.set()
        self.assertEqual([load.result() for load in loads], [{(200, "free")}] * 3)
        self.assertEqual(raw(proxy.url, "GET", "/report")[0], 401)
        self.assertIn(f"{proxy.file}:11:1: unknown field `prize`", cause)
        check = subprocess.run([ACK, "proxy", "--config", proxy.file, "--check"], capture_output=True, text=True)
        self.assertEqual((check.returncode, check.stderr), (2, f"error: {cause}\n"))

    def test_the_examples_of_the_manual_are_good(self):
        certify()
        manual = (pathlib.Path(os.environ["ACK_MANUAL"]) / "proxy.md").read_text()
        text = "\n".join(re.findall(r"```toml\n(.*?)```", manual, re.DOTALL))
        (FOLDER / "manual.toml").write_text(text.replace("fullchain.pem", "cert.pem"))
        with unittest.mock.patch.dict("os.environ", MODEL_API_KEY="key", BASE_NODE_URL="https://node.example.com"):
            routes = ack("proxy", "--config", FOLDER / "manual.toml", "--check")["routes"]
        self.assertEqual(len(routes), manual.count("\n[[route]]\n"))

    def test_what_a_shell_would_expand_is_not_taken_for_a_name(self):
        for line in ["books = '${DATABASE_URL}'", "agent = '~/agent'"]:
            (FOLDER / "unexpanded.toml").write_text(f"origin = 'https://a.example'\n{line}\nupstream = 'http://localhost:1'\n{OPEN}")
            check = subprocess.run([ACK, "proxy", "--config", FOLDER / "unexpanded.toml", "--check"], capture_output=True, text=True)
            self.assertIn("unexpanded.toml:2:9: variables and ~ are not expanded", check.stderr)

    def test_health_metrics_logs_and_a_stop_that_finishes_a_sale(self):
        key = f"upstream = {{ url = '{seller('shop.py')}', api_key = 'the-sellers-own-key' }}"
        proxy = Proxy(seller("shop.py"), f"monitor = '127.0.0.1:0'\n[[route]]\npath = '/*'\nprice = '0.05 USD'\n{key}")
        buyer, monitor = Buyer(), "http://" + proxy.said["monitor"]
        buyer.call(f"{proxy.url}/report?secret=1")
        self.assertEqual([fetch(monitor + path).read() for path in ["/healthz", "/readyz"]], [b"ok\n", b"ready\n"])
        self.assertIn('ack_proxy_requests_total{route="/*",status="200"} 1', fetch(monitor + "/metrics").read().decode())
        [line] = [line for line in proxy.logged() if line.get("status") == 200]
        self.assertEqual((line["path"], line["caller"], line["client"]), ("/report", buyer.did, "127.0.0.1"))

        with concurrent.futures.ThreadPoolExecutor() as pool:
            call = pool.submit(buyer.call, f"{proxy.url}/v1/chat/completions", "-d", '{"model": "held-at-stop"}')
            eventually(lambda: "held-at-stop" in json.load(fetch(seller("shop.py") + "/runs")))
            proxy.process.terminate()
            eventually(lambda: {"message": "stopping"} in proxy.logged())
            fetch(seller("shop.py") + "/release")
        self.assertEqual((call.result()["status"], proxy.process.wait()), (200, 0))
        self.assertNotRegex(proxy.log.read_text(), "secret|own-key")
