"""A stand-in for a payment provider. Like a real one, it charges once for each idempotency key."""

import json

import httpx

charges: dict[str, str] = {}


def answer(request: httpx.Request) -> httpx.Response:
    match json.loads(request.content)["card"]:
        case "declined":
            return httpx.Response(402)
        case "busy":
            return httpx.Response(429, headers={"Retry-After": "30"})
    receipt = charges.setdefault(request.headers["Idempotency-Key"], f"r{len(charges) + 1}")
    return httpx.Response(200, json={"receipt": receipt})
