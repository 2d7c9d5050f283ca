// Reads a recording with the MCAP project's own libraries, checking every checksum, and prints it
// as JSON.
const fs = require("fs");
const { McapIndexedReader, McapStreamReader } = require("@mcap/core");
const { loadDecompressHandlers, protobufFromBinaryDescriptor } = require("@mcap/support");

async function collect(items, convert) {
  const list = [];
  for await (const item of items) list.push(convert(item));
  return list;
}

function countStreamed(bytes, decompressHandlers) {
  const reader = new McapStreamReader({ decompressHandlers, validateCrcs: true });
  const counts = {};
  reader.append(bytes);
  for (let record; (record = reader.nextRecord()); ) {
    counts[record.type] = (counts[record.type] ?? 0) + 1;
  }
  if (!reader.done()) throw new Error("the file does not end");
  return counts;
}

async function main(path, middle) {
  const bytes = fs.readFileSync(path);
  const decompressHandlers = await loadDecompressHandlers();
  const readable = {
    size: async () => BigInt(bytes.length),
    read: async (offset, size) => bytes.subarray(Number(offset), Number(offset + size)),
  };
  const reader = await McapIndexedReader.Initialize({ readable, decompressHandlers });
  const topics = {};
  for (const { topic, schemaId } of reader.channelsById.values()) {
    const schema = reader.schemasById.get(schemaId);
    const type = protobufFromBinaryDescriptor(schema.data).lookupType(schema.name);
    const messages = reader.readMessages({ topics: [topic], validateCrcs: true });
    topics[topic] = await collect(messages, (message) => type.toObject(type.decode(message.data)));
  }
  const late = reader.readMessages({ topics: ["/signals"], startTime: BigInt(middle) });
  const text = ({ name, data }) => [name, Buffer.from(data).toString()];
  const pairs = ({ name, metadata }) => [name, Object.fromEntries(metadata)];
  console.log(JSON.stringify({
    topics,
    streamed: countStreamed(bytes, decompressHandlers),
    messageCount: Number(reader.statistics.messageCount),
    chunkCount: reader.statistics.chunkCount,
    lateTimes: await collect(late, (message) => Number(message.logTime)),
    attachments: Object.fromEntries(await collect(reader.readAttachments({ validateCrcs: true }), text)),
    metadata: Object.fromEntries(await collect(reader.readMetadata(), pairs)),
  }));
}

main(process.argv[2], process.argv[3]);
