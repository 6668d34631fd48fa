"""Usage: buy.py URL KEY. Buys once with the official Python x402 client, and prints the outcome."""

import base64
import json
import sys

from eth_account import Account
from x402 import x402ClientSync
from x402.http.clients import x402_requests
from x402.mechanisms.evm.exact.register import register_exact_evm_client

url, key = sys.argv[1:]
session = x402_requests(register_exact_evm_client(x402ClientSync(), Account.from_key(key)))
session.trust_env = False
response = session.get(url, timeout=60)
receipt = response.headers.get("payment-response")
print(json.dumps({"status": response.status_code, "receipt": receipt and json.loads(base64.b64decode(receipt))}))
