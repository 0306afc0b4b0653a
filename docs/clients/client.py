"""Publishes a text to labeltide, reads its result, and teaches its true label. It needs nats-py."""

import asyncio
import json
import os

import nats


async def main() -> None:
    connection = await nats.connect(os.environ["NATS_URL"])
    jetstream = connection.jetstream()

    # A durable consumer resumes where it stopped. Delete it when you no longer read it.
    results = await jetstream.pull_subscribe("labeltide.out.default", durable="python-client")

    # This returns once the text is stored.
    text = {"id": "py-1", "text": "The parcel came early, wonderful"}
    await jetstream.publish("labeltide.in.default", json.dumps(text).encode())

    # A message has a line for each record. Others may have sent texts too.
    labels = {}
    while text["id"] not in labels:
        for message in await results.fetch(timeout=30):
            for line in message.data.splitlines():
                result = json.loads(line)
                labels[result["id"]] = result["label"]
            await message.ack()
    print(text["id"], labels[text["id"]])

    truth = {"id": text["id"], "label": "positive"}
    await jetstream.publish("labeltide.labels.default", json.dumps(truth).encode())
    await connection.close()


asyncio.run(main())
