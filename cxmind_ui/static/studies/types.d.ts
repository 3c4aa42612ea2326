// What the server sends about people and studies.

type Entrance = { door: string; has_hub: boolean; notice: string };
type Person = {
  id: number;
  name: string;
  role: string;
  centre: string;
  experience: number | null;
  is_active: boolean;
  has_joined: boolean;
  cases_listed: number;
  cases_finished: number;
};
type Flag = { id: number; case_id: number; number: string; reader: string; note: string; created_at: string };
type People = { people: Person[]; flags: Flag[] };

type Criterion = { name: string; question: string; anchors: string[] };
type Rubric = { title: string; kind: string; criteria: Criterion[]; lowest: number };
type Arm = { name: string; source: string; model: string; key: string };
type Design = {
  title: string;
  rubric: Rubric;
  arms: Arm[];
  question: Question;
  readers_per_case: number | null;
  repeats: number;
  seed: number;
  guidelines: string;
  consent: string;
};
type StudyLine = { id: number; title: string; state: string };
type Studies = { studies: StudyLine[]; rubrics: Record<string, Rubric>; models: string[] };
type Study = {
  id: number;
  state: string;
  design: Design;
  is_joined: boolean;
  cases_hash: string | null;
  used_erased_patient: boolean;
  job: { problem: string };
};
type StudyReader = {
  user_id: number;
  name: string;
  pseudonym: number | null;
  centre: string;
  standing: string;
  consented_at: string | null;
};
type Progress = {
  reader: StudyReader;
  items: number;
  finished: number;
  active_seconds: number;
  last_active: string | null;
};
type Readiness = { blockers: string[]; warnings: string[] };
type StudyView = {
  study: Study;
  design_hash: string;
  is_generating: boolean;
  cases: { id: number; number: string; label: string; is_practice: boolean }[];
  outputs: Record<string, number>;
  progress: Progress[];
  readiness: Readiness | null;
  returns: { site: string; centres: string[]; readers: number; made_at: string }[];
  log: { time: string; user: string; deed: string }[];
};
type Results = {
  methods: string;
  tables: { title: string; columns: string[]; rows: string[][]; note: string }[];
  figures: Record<string, string>;
};

type Invitation = {
  id: number;
  title: string;
  guidelines: string;
  consent: string;
  is_open: boolean;
  has_consented: boolean;
  items: number;
  finished: number;
};
type BlindCard = { think: string; answer: string; boxes: Box[]; probability: number | null; is_absent: boolean };
type Shown = {
  position: number;
  positions: number[];
  finished: number[];
  is_practice: boolean;
  question: string;
  outputs: BlindCard[][];
  lowest: number;
  slots: { criterion: Criterion; phase: string; checkpoint: number | null }[];
  scores: Record<number, number | null>;
  comment: string;
};
type ItemView = { item: Shown; images: ImageView[]; patient: string; notes: Notes };
type MarkDeed = { deed: string; slot?: number; score?: number | null; comment?: string; seconds?: number };
