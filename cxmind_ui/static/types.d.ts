// What the server sends and takes: the dataclasses of the same names in cxmind and cxmind_ui.

type Verdict = "present" | "absent" | "unsure";
type Point = { x: number; y: number };
type Rect = { x1: number; y1: number; x2: number; y2: number };
type Box = Rect & { label: string; image: number };
type Finding = { name: string; side: string | null; severity: string | null };
type Notes = { indication: string; history: string; labs: string };
type Question = { kind: string; text: string; options: string[] };
type Preferences = { pause_at_each: boolean; read_first: boolean; uncertain_first: boolean };
type Vocabulary = { findings: Record<string, string[]>; regions: string[] };

type Session = {
  user: { id: number; name: string; role: string };
  preferences: Preferences;
  vocabulary: Vocabulary;
  reasons: string[];
  resume: number | null;
  door: "local" | "accounts" | "demo";
  storage_key: string;
  max_file_bytes: number;
  max_zip_bytes: number;
};

type GreyWindow = { name: string; center: number; width: number; curve: string; table: number[] };
type Display = { windows: GreyWindow[]; slope: number; intercept: number; inverted: boolean };
type Spacing = { millimetres: number; kind: string };
type Facts = { view: string; spacing: Spacing | null; left_edge: string | null; warnings: string[] };
type ImageView = { id: number; content: string; caption: string; prior: boolean; facts: Facts; display: Display };

type CaseView = {
  id: number;
  number: string;
  label: string;
  age: number | null;
  sex: string | null;
  notes: Notes;
  images: ImageView[];
};

type Earlier = { title: string; words: string; think: string };

type Card = {
  key: string;
  kind: string;
  title: string;
  has_verdict: boolean;
  is_local: boolean;
  id: string | null;
  is_begun: boolean;
  think: string;
  answer: string;
  words: string;
  verdict: Verdict | null;
  finding: Finding | null;
  candidates: string[];
  boxes: Box[];
  wrong_side: boolean;
  probability: number | null;
  is_calibrated: boolean;
  operating_point: number;
  disagrees: boolean;
  hedges: string[];
  flaw: string | null;
  by_reader: boolean;
  contradicted: boolean;
  struck: boolean;
  decision: string | null;
  reason: string | null;
  matters: boolean | null;
  is_new: boolean;
  is_unlisted: boolean;
  against_first_read: boolean;
  first: Earlier | null;
};

type Edit = {
  verdict?: Verdict;
  finding?: Finding;
  candidates?: string[];
  answer?: string;
  think?: string;
  boxes?: Box[];
};

type Deed = {
  action: string;
  checkpoints?: string[];
  edit?: Edit;
  reason?: string | null;
  matters?: boolean | null;
  findings?: Edit[];
  note?: string;
  nothing_else?: boolean;
};
type Act = Deed & { key: string };
type Asked = { question: Question; title: string; status: string };

type ReviewView = {
  id: number;
  revision: number;
  asked: Asked;
  others: Asked[];
  images: string[];
  done: string[];
  skip_reason: string;
  activity: "hidden" | "active" | "paused" | "done" | "stopped" | "failed";
  model: string;
  error: string | null;
  cards: Card[];
  dropped: Earlier[];
  not_assessed: string[];
  first_read: string | null;
  can_undo: boolean;
  nothing_else: boolean;
};

type Worklist = {
  total: number;
  finished: number;
  items: { case_id: number; number: string; views: string; label: string; status: string }[];
  upcoming: number[];
};

type Opening = { question?: Question; text?: string; kind?: string | null };
type Opened = { case: CaseView; review: ReviewView; worklist: Worklist };

type ModelStatus = {
  state: "loading" | "ready" | "failed";
  name: string;
  detail: string;
  runs_on: string;
  is_remote: boolean;
  max_images: number;
  film_only: boolean;
  scope: { findings: string[]; views: string[]; questions: string[] };
  notes: string[];
};
type News = { model: ModelStatus; notice: string; urgent: number; model_mark: string; review: ReviewView | null };

type Outcome = {
  file: string;
  result: string;
  reason: string;
  case: string | null;
  patient: number | null;
  warnings: string[];
};

type CaseLine = {
  id: number;
  number: string;
  patient: number;
  label: string;
  views: string;
  age: number | null;
  sex: string | null;
  centre: string;
  split: string;
  status: string;
  has_reference: boolean;
  reference: string[] | null;
  findings: string[];
  readers: string[];
  disagreements: string[];
};
type Found = { cases: CaseLine[]; has_more: boolean; centres: string[]; readers: string[] };

// Only in the browser.

/** A box as the viewer draws it. `owner` is its card's key, and `index` its place among that card's boxes. */
type Mark = { owner: string; index: number; box: Box; number: number; name: string; dashed: boolean; locked: boolean };

// What Gradio gives boot.js.
declare const element: HTMLElement;
interface Window {
  gradio_config?: { root: string };
}

// The Models page.

type StepRecord = { step: number; steps: number; loss: number | null; reward: number | null; accuracy: number | null };
type Snapshot = {
  hash: string;
  examples: number;
  patients: number;
  reviews: number;
  model_labelled: number;
  used_erased_patient: boolean;
};
type StageView = { name: string; method: string; data: Snapshot | null; steps: StepRecord[] };
type Change = {
  title: string;
  before: number;
  after: number;
  difference: { value: number | null; low: number | null; high: number | null };
  is_worse: boolean;
};
type Trial = {
  served: string;
  split: string;
  references: Record<string, number>;
  independent: number;
  rule: { measure: string };
  comparison: { overall: Record<string, Change>; per_finding: Record<string, Record<string, Change>> };
};
type RunView = {
  name: string;
  parent: string;
  recipe_name: string;
  recipe: unknown;
  state: string;
  detail: string;
  created_at: string;
  is_trained: boolean;
  stages: StageView[];
  trial: Trial | null;
  objections: string[];
};
type Dispute = {
  case_id: number;
  number: string;
  question: Question;
  step: unknown;
  title: string;
  votes: Record<string, Verdict>;
};
type Backlog = {
  since: string | null;
  reviews: number;
  held_out: number;
  corrections: { finding: string; reason: string; count: number }[];
};
type Models = {
  serving: string;
  previous: string | null;
  recipes: Record<string, string>;
  backlog: Backlog;
  disputes: Dispute[];
  runs: RunView[];
};
