// Names an element of a recorded launch as `ktrace history` needs it: by a framework's tensor, or
// by a pointer among the arguments. A name is the parameters of the route `history`, or null where
// there is none.

const sizeOf = (type) => (/^e\dm\d$/.test(type) ? 1 : Number(type.match(/\d+$/)[0]) / 8);

// Counts from the nearest pointer at or below the element, because an index cannot be negative.
function byPointer(capture, buffer, byte, type) {
  const size = sizeOf(type);
  const [nearest] = capture.arguments
    .flatMap((each, argument) =>
      [each, ...each.fields, ...(each.pointers ?? [])].map((word) => ({ ...word, argument })),
    )
    .filter((word) => word.buffer === buffer && word.offset <= byte && word.offset % size === 0)
    .sort((a, b) => b.offset - a.offset);
  if (!nearest) return null;
  return { argument: nearest.argument, at: nearest.at, type, index: (byte - nearest.offset) / size };
}

export const nameInBuffer = (capture, { buffer, type, offset }, number) =>
  byPointer(capture, buffer, Number(offset) + number * sizeOf(type), type);

// `form` is how the table splits each element, and `index` has a number for each dimension.
export function nameInTensor(capture, tensor, { type, parts }, number, index) {
  // A command reads a name such as arg2 as the number of an argument.
  if (parts === 1 && !/^arg\d+$/i.test(tensor.name)) return { tensor: tensor.name, index: number };
  const steps = index.reduce((sum, each, i) => sum + each * tensor.strides[i], 0);
  const byte = tensor.offset + steps * tensor.element_size + (number % parts) * sizeOf(type);
  return byPointer(capture, tensor.buffer, byte, type);
}
