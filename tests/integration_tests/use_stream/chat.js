// Chats through the useStream hook as Agent Chat UI does, and prints what it would draw.
import { useStream } from "@langchain/langgraph-sdk/react";
import { createElement } from "react";
import renderer from "react-test-renderer";

let stream;
function Chat() {
  stream = useStream({
    apiUrl: process.argv[2],
    assistantId: "chatbot",
    fetchStateHistory: { limit: 200 },
  });
  return null;
}

const pause = () => new Promise((resolve) => setTimeout(resolve, 50));
const human = (text) => ({ id: crypto.randomUUID(), type: "human", content: text });

async function submit(text, options = {}) {
  const context = { keep_transcript: true };
  await stream.submit(text ? { messages: [human(text)] } : undefined, { context, ...options });
  do await pause();
  while (stream.isLoading);
  if (stream.error) throw stream.error;
  const { thread_id: thread } = stream.history.at(-1).checkpoint;
  return { thread, texts: stream.messages.map((message) => message.content) };
}

function before(position) {
  const { firstSeenState } = stream.getMessagesMetadata(stream.messages[position]);
  return { checkpoint: firstSeenState.parent_checkpoint };
}

renderer.create(createElement(Chat));
while (!stream) await pause();
const seen = {};
for (let turn = 0; turn < 20; turn++) seen.chat = await submit(`Line ${turn}`);
const last = stream.messages.at(-1).id;
seen.regenerated = await submit("", before(39));
seen.regenerated.isNew = stream.messages.at(-1).id !== last;
seen.edited = await submit("Edited", before(12));
console.log(JSON.stringify(seen));
process.exit(0);
