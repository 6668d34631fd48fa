"""Servers in other languages, sold through `ack proxy`."""

import json
import os
import subprocess
import unittest

from kit import GROUP, Buyer, Daemon, Proxy, bank, fetch, raw, seller

SHOPS = ["shop.py", "shop.mjs"]
ALL_BUT_TWO_ARE_OPEN = """
[[route]]
path = "/*"
open = true
[[route]]
path = "/report"
methods = "GET"
price = "1 USD"
[[route]]
path = "/note"
methods = "POST"
open = true
[[route]]
path = "/note"
methods = "DELETE"
price = "1 USD"
"""


def attempts():
    starts = ["/", "//", "/./", "/x/../", "/x/%2e%2e/", "/x/..%2f", "/%2f", "/x/..;/", "/;/", "/\\", "/%2e/"]
    names = ["report", "REPORT", "%72eport", "%2572eport"]
    ends = ["", "/", "//", "/.", "/x/..", ";a", "%3ba", "%20", ".", "%00", "%0a", "%3f", "%23", "#a", "?a", "\\"]
    for target in (start + name + end for start in starts for name in names for end in ends):
        yield "GET", target, {}, None
    yield "GET", "http://localhost/report", {}, None
    yield "POST", "/report", {}, None
    yield "POST", "/x/../report", {"X-HTTP-Method-Override": "GET"}, None
    for header in ["X-HTTP-Method-Override", "X-HTTP-Method"]:
        yield "POST", "/note", {header: "DELETE"}, None
    for query in ["_method=DELETE", "%5fmethod=delete"]:
        yield "POST", f"/note?{query}", {}, None
    for form in ["_method=DELETE", "[_method]=DELETE", "_method[]=DELETE"]:
        yield "POST", "/note", {"Content-Type": "application/x-www-form-urlencoded"}, form
    for charset in ["utf-8", "utf-16le"]:
        yield "POST", "/note", {"Content-Type": f"application/json; charset={charset}"}, '{"_method":"DELETE"}'.encode(charset)
    yield "POST", "/note", {"Content-Type": "application/json; charset=utf-7"}, '{"+AF8-method":"DELETE"}'


class Selling(unittest.TestCase):
    def test_a_service_is_sold_to_our_client_without_a_file(self):
        for name in SHOPS:
            with self.subTest(name):
                flags = ["--to", seller(name), "--price", "0.05 USD", "--receipt-issuer", bank()]
                proxy, buyer = Daemon("proxy", "--dev", "--port", 0, *flags), Buyer()
                self.assertEqual(raw(proxy.url, "GET", "/who")[0], 401)
                answer = buyer.call(f"{proxy.url}/who", "-H", "ACK_Caller: did:web:forged.example")
                seen = json.loads(answer["body"])
                self.assertEqual([seen["caller"], seen["claims"]["sub"]], [buyer.did] * 2)
                self.assertEqual(seen["claims"]["payment"]["id"], answer["payment"]["paymentRequestId"])

    def test_a_service_is_sold_to_stock_x402_and_mpp_clients(self):
        chain, bed = GROUP.parent / "chain", json.loads(os.environ["BED"])
        settings = f"""
            [[token]]
            asset = "USDC on base-sepolia"
            pay_to = "{bed["seller"]["address"]}"
            facilitator = "{bed["facilitator"]}"
            node = "{bed["rpc"]}"
            [[route]]
            path = "/who"
            price = "0.01 USD"
            anonymous = true
        """
        for name, protocols in zip(SHOPS, [["v2", "v1"], ["v2", "mpp"]]):
            proxy = Proxy(seller(name), settings)
            for protocol in protocols:
                with self.subTest(name, protocol=protocol):
                    command = ["node", "buy.mjs", "--url", f"{proxy.url}/who", "--with", protocol]
                    bought = json.loads(subprocess.run(command, cwd=chain, stdout=subprocess.PIPE, timeout=120).stdout)
                    self.assertEqual((bought.get("status"), bought["paid"]), (200, "10000"), bought)
                    payer = json.loads(bought["body"])["claims"]["payment"]["payer"]
                    self.assertEqual(payer.lower(), f"did:pkh:eip155:84532:{bed['buyer']['address']}".lower())

    def test_no_spelling_reaches_a_priced_handler_for_nothing(self):
        for name in [*SHOPS, "nginx.conf"]:
            with self.subTest(name):
                proxy = Proxy(seller(name), ALL_BUT_TWO_ARE_OPEN)
                direct = [attempt for attempt in attempts() if "dear" in raw(seller(name), *attempt)[1]]
                # Or the attempts would prove nothing about this server.
                self.assertGreater(len(direct), 3)
                self.assertEqual([attempt for attempt in attempts() if "dear" in raw(proxy.url, *attempt)[1]], [])
                self.assertEqual(raw(proxy.url, "GET", "/other"), (200, "free"))
                self.assertEqual(Buyer().call(f"{proxy.url}/report")["body"], "dear report")

    def test_an_official_a2a_server_is_sold(self):
        for binding, path in [("json-rpc", "/a2a"), ("rest", "/rest/*")]:
            with self.subTest(binding):
                proxy = Proxy(seller("teller.py"), f"[[route]]\npath = '{path}'\na2a = '{binding}'\nprice = '0.05 USD'")
                card = json.load(fetch(f"{proxy.url}/.well-known/agent-card.json"))
                self.assertEqual([way["url"] for way in card["supportedInterfaces"]], [proxy.url + path.removesuffix("/*")])
                buyer = Buyer()
                answer = buyer.call(proxy.said["did"], "--message", "hello")
                self.assertEqual(answer["message"]["parts"][0]["text"], f"{buyer.did} said hello")
                self.assertEqual(answer["payment"]["amount"]["amount"], "5")
