"""Measures the peak memory of the proxy and the wallet while a gigabyte streams through."""

import pathlib

from kit import FOLDER, Buyer, Proxy, fetch, raw, seller

GIGABYTE = 1 << 30


def peak_mebibytes(daemon):
    status = pathlib.Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def measure():
    with open(FOLDER / "gigabyte", "wb") as file:
        file.truncate(GIGABYTE)
    routes = f"[[route]]\npath = '/*'\nprice = '0.05 USD'\n[[route]]\npath = '/upload'\nopen = true\nupstream = '{seller('shop.mjs')}'"
    proxy = Proxy(seller("nginx.conf"), routes)
    wallet = Buyer().wallet("--to", proxy.url)
    token, daemons = {"ACK-Wallet-Token": wallet.token}, {"proxy": proxy, "wallet": wallet}
    fetch(f"{wallet.url}/report", token).read()
    before = {name: peak_mebibytes(daemon) for name, daemon in daemons.items()}

    answer = fetch(f"{wallet.url}/gigabyte", token)
    assert sum(map(len, iter(lambda: answer.read(1 << 20), b""))) == GIGABYTE
    assert answer.headers["ACK-Paid"] == "0.05 USD"
    chunks = (bytes(1 << 20) for _ in range(1 << 10))
    assert raw(proxy.url, "PUT", "/upload", body=chunks) == (200, str(GIGABYTE))

    for name, daemon in daemons.items():
        print(f"peak of the {name}: {before[name]:.1f} MiB before, {peak_mebibytes(daemon):.1f} MiB after")
        assert peak_mebibytes(daemon) - before[name] < 32


if __name__ == "__main__":
    measure()
