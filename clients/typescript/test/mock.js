import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

/** Serves for the length of a test. `answer` gives a status and a body, or nothing to break the connection. */
export async function mock(test, answer) {
  const server = createServer(async (request, reply) => {
    const answered = await answer(request, await text(request));
    if (!answered) return request.socket.destroy();
    reply.writeHead(answered[0], { "content-type": "application/json" }).end(JSON.stringify(answered[1]));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  test.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}
