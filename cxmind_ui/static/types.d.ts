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
};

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
