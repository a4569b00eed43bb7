import os
import sys
from http.client import HTTPConnection, HTTPException

for _ in range(2):
    try:
        shop = HTTPConnection("127.0.0.1", int(os.environ["WEB_PORT"]), timeout=10)
        shop.request("POST", "/orders", headers={"Idempotency-Key": "".join(sys.argv[1:])})
        if shop.getresponse().status == 201:
            sys.exit()
    except (OSError, HTTPException):
        continue
sys.exit("the shop has not confirmed the order")
