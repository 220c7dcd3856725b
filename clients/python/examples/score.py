"""Creates three orders, and scores them. First start `casework dev clients/example.yaml --memory`."""

import threading
import time

from casework import Call, Client, Worker

client, worker = Client(), Worker()


@worker.action("score")
def score(call: Call) -> dict[str, float]:
    return {"risk": 0.9 if call.input["amount"] > 1000 else 0.2}


running = threading.Thread(target=worker.run)
running.start()
try:
    orders = client.create_batch({"cases": [{"type": "Order", "data": {"amount": n}} for n in (20, 300, 4000)]})
    for order_id in orders["ids"]:
        while (order := client.show_case(order_id))["resolved_at"] is None:
            time.sleep(0.05)
        print(f"{order['data']['amount']} has the risk {order['data']['score']['risk']}")
finally:
    worker.stop()
    running.join()
