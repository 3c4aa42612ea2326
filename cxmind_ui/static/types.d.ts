// The browser's own types. Those that it shares with the server are generated: see cxmind_ui/schema.py.

type Point = { x: number; y: number };
type Rect = Pick<Box, "x1" | "y1" | "x2" | "y2">;

/** A box as the viewer draws it. `owner` is its card's key, and `index` its place among that card's boxes. */
type DrawnBox = {
  owner: string;
  index: number;
  box: Box;
  number: number;
  name: string;
  dashed: boolean;
  locked: boolean;
  isDenied?: boolean;
  isQuiet?: boolean;
  isHidden?: boolean;
  sharedWith?: DrawnBox[];
};

// A request is checked against its route in `Routes`, whose keys are such as "cases/{number}/open".
type Pattern<Key> = Key extends `${infer Head}{number}${infer Rest}`
  ? `${Pattern<Head>}${number}${Pattern<Rest>}`
  : Key extends `${infer Head}{string}${infer Rest}`
    ? `${Head}${string}${Pattern<Rest>}`
    : Key & string;
type Queried<Key> = Pattern<Key> | `${Pattern<Key>}?${string}`;
type PathOf<Method extends keyof Routes> = Queried<keyof Routes[Method]>;
type RouteOf<Method extends keyof Routes, Path> = Path extends unknown
  ? { [Key in keyof Routes[Method]]: Path extends Queried<Key> ? Routes[Method][Key] : never }[keyof Routes[Method]]
  : never;
type AnswerOf<Method extends keyof Routes, Path> =
  RouteOf<Method, Path> extends { answer: infer Answer } ? Answer : never;
type BodyOf<Path> = RouteOf<"post", Path> extends { body: infer Body } ? Sent<Body> : never;
type Sent<Value> = Value extends (infer Item)[]
  ? Sent<Item>[]
  : Value extends object
    ? { [Key in keyof Value]?: Sent<Value[Key]> }
    : Value;

// What the page sends, leaving the rest to the server's defaults. The outbox adds the key.
type NewEdit = Partial<Edit>;
type NewAct = Pick<Act, "action"> & Partial<Omit<Act, "edit" | "findings"> & { edit: NewEdit; findings: NewEdit[] }>;
type SentAct = NewAct & Pick<Act, "key">;
type NewMark = Pick<Mark, "action"> & Partial<Mark>;

// What Gradio gives boot.js.
declare const element: HTMLElement;
interface Window {
  gradio_config?: { root: string };
}
