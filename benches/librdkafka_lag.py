"""Gathers every group's lag with librdkafka's admin calls, and prints the seconds that the calls took."""

import sys
import time

import confluent_kafka
from confluent_kafka import admin

began = time.perf_counter()
client = admin.AdminClient({"bootstrap.servers": sys.argv[1]})
groups = [group.group_id for group in client.list_consumer_groups().result().valid]
described = client.describe_consumer_groups(groups)
fetched = [
    client.list_consumer_group_offsets([confluent_kafka.ConsumerGroupTopicPartitions(group)])
    for group in groups
]
commits = [
    row for futures in fetched for future in futures.values() for row in future.result().topic_partitions
]
partitions = {(row.topic, row.partition) for row in commits}
latest = {confluent_kafka.TopicPartition(*partition): admin.OffsetSpec.latest() for partition in partitions}
for future in [*described.values(), *client.list_offsets(latest).values()]:
    future.result()
print(time.perf_counter() - began)
