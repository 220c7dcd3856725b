import assert from "node:assert/strict";
import { test } from "node:test";
import { Decimal, parse, stringify } from "../src/json.js";

test("a number is a number if that alters nothing", () => {
  const text = "[19.90, 0.30000000000000004, 9007199254740991, 1e-300, 2.50000000000000000000, 0.00000000000000000]";
  assert.deepEqual(parse(text), [19.9, 0.1 + 0.2, 2 ** 53 - 1, 1e-300, 2.5, 0]);
});

test("any other is a bigint or a Decimal, and is written as it was read", () => {
  for (const number of ["9007199254740993", "-12345678901234567890", "0.1000000000000000001", "1e400", "1.5E-400"]) {
    for (const text of [`[${number}]`, `{"a":"\\\\","b":${number},"c":"\\":${number}"}`]) {
      assert.equal(stringify(parse(text)), text);
    }
  }
  const [id, third] = parse("[12345678901234567890, 0.3333333333333333333333333333333333]");
  assert.equal(id, 12345678901234567890n);
  assert.deepEqual([third instanceof Decimal, `${third}`.length, third * 3], [true, 36, 1]);
});

test("what JSON cannot hold is refused", () => {
  for (const value of [NaN, { deep: [Infinity] }, () => {}]) assert.throws(() => stringify(value), /JSON has no/);
  assert.throws(() => new Decimal('1,"more":true'), /expected a number/);
  assert.equal(stringify({ none: null, left: undefined }), '{"none":null}');
});

test("a long number is found wherever it stands, and a call's key needs no second pass", (t) => {
  for (const number of ["1234567890123456.789e-10", "1e-1000"]) {
    for (const text of [`[ ${number} ]`, `[0,${number},0]`, `{"a": ${number}\n}`]) {
      assert.equal(stringify(parse(text)), text.replace(/\s/g, ""));
    }
  }
  const secondPass = t.mock.method(String.prototype, "replace");
  parse('[{"key":"A-7:5e123abc:3"},{"key":"A-8:1e234:3"},{"key":"A-9:1234567890123456:3"}]');
  assert.equal(secondPass.mock.callCount(), 0);
});
