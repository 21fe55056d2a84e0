// KafkaJS.

const { readFileSync } = require("node:fs");
const { Kafka } = require("kafkajs");

const [mode, address, topic, groupId] = process.argv.slice(2);
const kafka = new Kafka({ brokers: [address] });

/** @returns {Promise<void>} */
async function produce() {
  const lines = readFileSync(0, "utf8").trimEnd().split("\n");
  const producer = kafka.producer();
  await producer.connect();
  await producer.send({ topic, messages: lines.map((line) => ({ key: line, value: line })) });
  await producer.disconnect();
}

/** @returns {Promise<void>} */
async function consume() {
  const consumer = kafka.consumer({ groupId });
  process.on("SIGTERM", () => consumer.disconnect().then(() => process.exit()));
  await consumer.connect();
  await consumer.subscribe({ topic });
  await consumer.run({
    eachMessage: async ({ partition, message }) =>
      console.log(`${partition} ${message.offset} ${message.value}`),
  });
}

(mode === "produce" ? produce : consume)();
