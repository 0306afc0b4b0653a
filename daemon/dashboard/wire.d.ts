// What the page reads of the API. daemon/api/openapi.yaml describes each member.

interface Feed {
  name: string;
  labels: string[];
  multi_label?: boolean;
  allow_none?: boolean;
  renamed?: Record<string, string>;
}

interface FeedStatus {
  name: string;
  method: string;
  frozen: boolean;
  learner?: string;
  labels: string[] | null;
  input: string[] | null;
  keep?: string[];
  problems: string[];
  device: string;
  why_cpu?: string;
  model?: string;
  encoder?: string;
  teachers?: { name: string; share: number; limit: number }[];
  unknown_languages?: { language: string; share: number }[];
  backlog: number | null;
  learned: number;
  true_labels: number;
  accuracy_interval: Estimate | null;
  accuracy_source?: string;
  precision?: { target: number; answered: number; true_labels: number };
  drift: number;
  drift_threshold: number;
  keeps_results: boolean;
  has_shadow: boolean;
  promoted?: string[];
  webhook?: { host: string; waiting: number; problem?: string };
}

interface Status {
  version: string;
  feeds: FeedStatus[];
  unconfigured?: { name: string; true_labels: number; waiting: number }[];
}

interface Point {
  start: number;
  seconds: number;
  records: number;
  messages: number;
  latency_sum: number;
  latency_max: number;
  backlog: number;
  learner_lag: number;
  drift: number;
  accuracy: number | null;
  frozen_accuracy: number | null;
}

interface FeedEvent {
  event: string;
  time: string;
  noticed?: string;
  message: string;
  examples?: string[];
  label?: string;
  from?: string;
  to?: string;
  rose?: string[];
  fell?: string[];
  subject?: number;
}

/** A text is known by itself and its target. */
interface Written { text: string; target?: string }
interface Score { label: string; score: number }
interface TrueLabel extends Written { label?: string | string[]; also?: string[] }
interface Receipt { stored: number; corrected?: number; refused: { cause: string }[] }

interface Ask extends Written {
  id: string;
  guess: string;
  guesses?: string[];
  confidence: number;
  likeliest?: Score[];
  sample?: unknown;
}

interface Answer {
  label?: string | null;
  labels?: string[];
  reason?: string;
  scores?: Record<string, number>;
  why?: { word: string; weight: number }[];
}

interface Result extends Written {
  id: string;
  time: string;
  labels: string[] | null;
  scores: Score[] | null;
  confidence: number;
  reason?: string;
  fields?: Record<string, unknown>;
  truth: string[] | null;
}

interface Results { results: Result[]; total: number; next?: string; stored: number; missing?: string[] }
interface Counts { records: number; labels: Record<string, number> | null; unlabelled: number }
interface Period extends Counts { start: string; end: string }

interface Summary extends Period {
  first?: string;
  last?: string;
  by: string;
  periods: Period[];
  groups?: (Counts & { value: string })[];
  typical?: Record<string, Result[]>;
  events: FeedEvent[];
  missing?: string[];
}

interface Estimate { value: number; low: number; high: number; count: number }
interface Confusion { truth: string; given: string; count: number; texts: TrueLabel[] | null }
interface LabelMarks { label: string; precision: Estimate | null; recall: Estimate | null }
interface LabelShare { label: string; counted: number; true: Estimate | null }
interface Doubt extends TrueLabel { likelier: string; confidence: number }

interface Marks {
  accuracy: Estimate;
  frozen_accuracy: Estimate | null;
  answered_accuracy?: Estimate;
  labels: LabelMarks[] | null;
  confusions: Confusion[] | null;
}

interface Quality {
  records: number;
  unsampled: number;
  sample: Marks | null;
  held_out: Marks | null;
  shares: LabelShare[] | null;
  doubts: Doubt[] | null;
}

interface Shadow {
  changes: string[] | null;
  since: string;
  training?: boolean;
  problem?: string;
  waiting: number;
  skipped: number;
  sampled: number;
  held_out: number;
  records: number;
  disagreements: number;
  pairs: { serving: string; candidate: string; count: number; texts: Result[] | null }[] | null;
  serving: Estimate | null;
  candidate: Estimate | null;
  gain: Estimate | null;
  better: string;
}

interface Checkpoint {
  id: number;
  time: string;
  records: number;
  method: string;
  labels: string[];
  undone?: boolean;
  serves: boolean;
  true_labels: number;
  reason: string;
}

interface LexiconWord { word: string; label?: string; origin: string }
interface Subject { id: number; words: string[]; texts: number; among: number; examples: (Written & { number: number })[] }
