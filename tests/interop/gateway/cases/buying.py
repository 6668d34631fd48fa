"""Official clients that buy through `ack wallet`."""

import asyncio
import json
import os
import subprocess
import unittest

import httpx2
import openai
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from kit import ACK, FOLDER, Buyer, Proxy, bank, eventually, fetch, raw, seller

WORDS = [{"role": "user", "content": "Hi"}]


def model_route(terms):
    key = f"upstream = {{ url = '{seller('shop.py')}', api_key = 'the-sellers-own-key' }}"
    return Proxy(seller("shop.py"), f"[[route]]\npath = '/v1/*'\n{key}\n{terms}")


def runs(model):
    return json.load(fetch(seller("shop.py") + "/runs")).get(model, 0)


def release():
    fetch(seller("shop.py") + "/release")


async def use(buyer, calls, *flags):
    """The texts of each tool's result."""
    server = StdioServerParameters(command=ACK, args=["wallet", "--mcp", *buyer.flags, *flags], env=dict(os.environ))
    async with Client(server) as client:
        names = [tool.name for tool in (await client.list_tools()).tools]
        assert names == ["fetch", "price", "budget", "purchases"], names
        return [[part.text for part in (await client.call_tool(*call)).content] for call in calls]


def spent(buyer):
    [[text]] = asyncio.run(use(buyer, [("purchases", {})]))
    return [purchase["amount"] for purchase in json.loads(text)["purchases"]]


class OpenAiClient(unittest.TestCase):
    def test_a_stream_is_bought_by_the_token(self):
        proxy = model_route("""
            [route.meter]
            top_up = "1.00 USD"
            units = [
                { name = "input", price = "1 USD", per = 1000, at_most = 100, pointer = "/usage/prompt_tokens" },
                { name = "output", price = "2 USD", per = 1000, at_most = 100, pointer = "/usage/completion_tokens" },
            ]
        """)
        self.assertNotIn("WARN", proxy.log.read_text())
        buyer = Buyer()
        wallet = buyer.wallet("--allow", proxy.url)
        client = openai.OpenAI(base_url=f"{wallet.url}/{proxy.url}/v1", api_key=wallet.token)
        heard = []
        for chunk in client.chat.completions.create(model="paced", messages=WORDS, stream=True):
            heard.append(chunk.choices[0].delta.content)
            # The second word is written only once the first has arrived.
            if len(heard) == 1:
                release()
        self.assertEqual(heard, ["Hel", "lo"])
        self.assertEqual(client.chat.completions.create(model="m", messages=WORDS).usage.total_tokens, 30)

        def statement():
            headers = {"ACK-Wallet-Token": wallet.token, "ACK-Statement": "?1"}
            found = json.load(fetch(f"{wallet.url}/{proxy.url}/v1/models", headers))
            return found["reserved"] == "0" and found

        self.assertEqual(eventually(statement)["charged"], "0.1")
        self.assertEqual(spent(buyer), ["1.00 USD"])

    def test_its_own_retries_pay_once(self):
        proxy, buyer = model_route("price = '0.05 USD'"), Buyer()
        wallet = buyer.wallet("--to", proxy.url)
        client = openai.OpenAI(base_url=f"{wallet.url}/v1", api_key=wallet.token)
        stream = client.chat.completions.create(model="failing", messages=WORDS, stream=True)
        self.assertEqual("".join(chunk.choices[0].delta.content for chunk in stream), "Hello")
        self.assertEqual((runs("failing"), spent(buyer)), (3, ["0.05 USD"]))

        heard = client.audio.transcriptions.create(model="m", file=("a.wav", b"some words"))
        self.assertEqual((heard.text, runs("upload"), spent(buyer)), ("some words", 2, ["0.05 USD"] * 2))

        # The upstream answers only after the client has given up on an attempt that reached it.
        def on_request(request):
            if runs("held") and request.headers["x-stainless-retry-count"] != "0":
                release()

        web = httpx2.Client(event_hooks={"request": [on_request]})
        impatient = client.with_options(timeout=2, max_retries=8, http_client=web)
        self.assertEqual(impatient.chat.completions.create(model="held", messages=WORDS).choices[0].message.content, "Hello")
        self.assertEqual((runs("held"), spent(buyer)), (1, ["0.05 USD"] * 3))

    def test_it_shows_why_the_wallet_does_not_pay(self):
        proxy = model_route("price = '6 USD'")
        wallet = Buyer().wallet("--to", proxy.url)
        for key, code in [(wallet.token, "over_budget"), ("another", "token_wrong")]:
            with self.assertRaises(openai.APIStatusError) as caught:
                openai.OpenAI(base_url=f"{wallet.url}/v1", api_key=key).chat.completions.create(model="m", messages=WORDS)
            self.assertEqual(caught.exception.code, code)


class McpClient(unittest.TestCase):
    def test_a_model_buys_and_only_the_owner_approves(self):
        routes = "[[route]]\npath = '/report'\nprice = '0.05 USD'\n[[route]]\npath = '/*'\nprice = '2 USD'"
        proxy, buyer, owner = Proxy(seller("shop.py"), routes), Buyer(), FOLDER / "owner"
        # It says no the first time, and yes the second.
        owner.write_text(f'#!/bin/sh\necho noise\necho "$ACK_AMOUNT" >>{owner}.log\n[ $(wc -l <{owner}.log) = 2 ]\n')
        owner.chmod(0o700)
        cheap, dear = {"url": f"{proxy.url}/report"}, {"url": f"{proxy.url}/other"}
        calls = [("price", cheap), ("fetch", cheap), ("fetch", dear), ("fetch", dear), ("budget", {})]
        flags = ["--allow", proxy.url, "--ask-above", "1 USD", "--ask-with", str(owner)]
        price, report, denied, approved, budget = asyncio.run(use(buyer, calls, *flags))
        self.assertEqual(json.loads(price[0])["prices"][0]["amount"], "0.05 USD")
        self.assertEqual((json.loads(report[0])["paid"], report[1]), ("0.05 USD", "dear report"))
        self.assertIn("the owner did not approve", denied[0])
        self.assertEqual(json.loads(approved[0])["paid"], "2.00 USD")
        self.assertEqual(json.loads(budget[0]), {"left": ["2.95 USD"]})
        self.assertEqual((FOLDER / "owner.log").read_text(), "2.00 USD\n" * 2)

    def test_a_model_cannot_order_a_payment_by_itself(self):
        proxy = Proxy(seller("shop.py"), "[[route]]\npath = '/*'\nprice = '6 USD'\nanonymous = true")
        token = json.loads(raw(proxy.url, "GET", "/report")[1])["paymentRequestToken"]
        order = {"url": f"{bank()}/payments", "body": {"paymentRequestToken": token, "paymentOptionId": "usd"}}
        # Listing the service stands for its having a public address.
        alias = bank().replace("localhost", "127.0.0.1")
        calls = [("fetch", order), ("price", order), ("fetch", {**order, "url": f"{alias}/payments"})]
        fetched, priced, aliased = asyncio.run(use(Buyer(), calls, "--allow", bank(), "--allow", alias))
        self.assertEqual([fetched, priced], [["request_not_allowed: only the wallet calls its payment service"]] * 2)
        self.assertEqual(aliased, ["request_not_allowed: the URL is not called: the body orders a payment"])

    def test_the_owner_is_never_asked_on_the_input_of_a_program(self):
        missing = ["--mcp", "--ask-with", "~/ask"]
        for mode, cause in [(["--mcp"], "give --ask-with"), (["--port", "0"], "give --ask-with"), (missing, "no such program")]:
            command = [ACK, "wallet", *mode, *Buyer().flags, "--ask-above", "1 USD"]
            run = subprocess.run(command, input="y\n", capture_output=True, text=True, timeout=30)
            self.assertEqual(run.returncode, 2)
            self.assertIn(cause, run.stderr)

    def test_the_tools_of_an_official_server_are_bought_by_name(self):
        proxy = Proxy(seller("shop.py"), "[[route]]\npath = '/mcp'\ntools = { search = '0.20 USD', clock = 'free' }")
        buyer = Buyer()
        wallet = buyer.wallet("--to", proxy.url)

        async def visit(mode):
            web = httpx2.AsyncClient(headers={"Authorization": f"Bearer {wallet.token}"}, timeout=120)
            async with Client(streamable_http_client(f"{wallet.url}/mcp", http_client=web), mode=mode) as client:
                results = [await client.call_tool("clock"), await client.call_tool("search", {"words": mode})]
                return [result.content[0].text for result in results]

        for mode in ["auto", "legacy"]:
            self.assertEqual(asyncio.run(visit(mode)), ["noon", f"found {mode}"])
        self.assertEqual(spent(buyer), ["0.20 USD"] * 2)
