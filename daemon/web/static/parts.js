// Reads the compressed parts of a self-contained file. encoding.py writes them.

import { Timeline } from "./timeline.js";

async function bytesOf(name) {
  const text = document.getElementById(`part-${name}`)?.textContent;
  if (text === undefined) return null;
  const packed = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

const parse = (bytes) => JSON.parse(new TextDecoder().decode(bytes));

/** Null if the file has no such part. */
export async function jsonPart(name) {
  const bytes = await bytesOf(name);
  return bytes && parse(bytes);
}

export async function timelinePart(name) {
  const bytes = await bytesOf(name);
  let at = bytes.indexOf(10) + 1;
  const { count, ...head } = parse(bytes.subarray(0, at));
  const column = (Kind) => {
    const size = Kind.BYTES_PER_ELEMENT;
    const joined = new Uint8Array(count * size);
    for (let plane = 0; plane < size; plane++)
      for (let i = 0; i < count; i++) joined[i * size + plane] = bytes[at++];
    return new Kind(joined.buffer);
  };
  let clock = 0;
  const time = column(Float64Array).map((interval) => (clock += interval));
  const observed = column(Float64Array);
  const [forecast, lower, upper, usual] = [0, 1, 2, 3].map(() =>
    Float64Array.from(column(Float32Array), (offset, i) => observed[i] + offset),
  );
  return new Timeline({
    ...head,
    time,
    observed,
    forecast,
    lower,
    upper,
    usual,
    cos_loading: column(Float32Array),
    sin_loading: column(Float32Array),
  });
}
