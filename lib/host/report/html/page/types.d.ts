// What lib/host/report/html/html_data.c gives the page. Keys that the JSON report has too mean the same.

interface Frame {
  name: string;
  place: string;
  own: boolean;
}

/** An index in `ReportData.frames`. */
type FrameIndex = number;

interface Summary {
  allocations: number;
  frees: number;
  allocated_bytes: number;
  peak_bytes: number;
  unfreed_blocks: number;
  unfreed_bytes: number;
  lost_blocks: number | null;
  lost_bytes: number | null;
  errors: number;
  peak_mapped_bytes: number | null;
  peak_rss_bytes: number | null;
}

interface Excerpt {
  first: number;
  line: number;
  lines: string[];
}

interface Stack {
  label: string;
  frames: FrameIndex[];
  omitted: number;
  /** The position of the frame that `source` is of. */
  site: number;
  source: Excerpt | null;
}

interface Shape {
  count: number;
  rings: number;
  root: number;
  links: { from: number; to: number }[];
}

interface Finding {
  kind: string;
  gated: boolean;
  exemption: string | null;
  baseline: string | null;
  description: string;
  count: number;
  request: number | null;
  address: string | null;
  size: number | null;
  offset: number | null;
  length: number | null;
  damaged_bytes: string | null;
  place: FrameIndex | null;
  command: string | null;
  watch_command: string | null;
  repeat_command: string | null;
  rerun_command: string | null;
  tests: string | null;
  labels: string | null;
  stacks: Stack[];
  shape: Shape | null;
  shape_text: string | null;
  /** Indexes in `ReportData.findings`, perhaps beyond its end. */
  held: number[];
  holders: number[];
  /** It is reached through its root's card, and listed only on demand. */
  is_under_root: boolean;
}

interface Site {
  frame: FrameIndex;
  peak_bytes: number;
  allocations: number;
  allocated_bytes: number;
  unfreed_bytes: number;
  short_lived: number;
  longest_realloc_chain: number;
  growth_bytes: number;
}

interface Sample {
  time_us: number;
  events: number;
  bytes: number;
  /** The bytes of each of `Timeline.frames`. */
  sites: number[];
}

/** The process's size from this moment on. `resident` is 0 until it was first sampled. */
interface FootprintPoint {
  time_us: number;
  events: number;
  mapped: number;
  resident: number;
}

type FootprintFigure = "mapped" | "resident";

interface MappingSite {
  frame: FrameIndex;
  peak_bytes: number;
  bytes: number;
  count: number;
  unfreed_bytes: number;
}

interface Timeline {
  command: string | null;
  peak: number;
  frames: FrameIndex[];
  samples: Sample[];
  footprint: FootprintPoint[];
}

interface Bucket {
  label: string;
  count: number;
  bytes: number;
}

interface Holder {
  root: string;
  path: FrameIndex[];
  bytes: number;
  count: number;
  gained_bytes: number;
  gained_count: number;
}

interface HolderTable {
  heading: string;
  /** Of all that the scan reached. */
  bytes: number;
  rows: Holder[];
  row_count: number;
}

interface Holders {
  retained: HolderTable | null;
  growth: HolderTable | null;
  /** For when `retained` is null. */
  advice: string;
}

interface Profile {
  holders: Holders;
  sites: Site[];
  site_count: number;
  timeline: Timeline;
  mappings: MappingSite[];
  sizes: Bucket[];
  lifetimes: Bucket[];
}

type Weight = "peak" | "total" | "count" | "live" | "window" | "leaked";

/** Each string is rows of packed numbers. Calls have positions from 1; 0 is the root. */
interface CallTree {
  weights: Weight[];
  /** How far back its caller is, and its function's frame. */
  calls: string;
  /** Its innermost call, its call site's frame, and each weight. */
  stacks: string;
  /** Of the stacks that did not fit: the innermost call that did, and each weight. */
  cut_stacks: string;
  /** The same stacks by call site, where the page names that: its frame, and each weight. */
  cut_sites: string;
}

interface Process {
  pid: number | null;
  command: string;
  mode: string;
  unrecorded?: boolean;
  exit_status: number | null;
  gated: boolean;
  summary: Summary;
}

interface ReportData {
  verdict: "pass" | "fail" | "incomplete";
  incomplete: string[];
  coverage: { checked: string; unchecked: string[] };
  summary: Summary;
  resident_parts: { label: string; bytes: number }[];
  budgets: { text: string; exceeded: boolean }[];
  processes: Process[];
  process_count: number;
  suppressions: { rule: string; file: string; line: number; count: number; bytes: number }[];
  suppression_count: number;
  fixed: { kind: string; function: string | null; count: number; bytes: number }[];
  fixed_count: number;
  findings: Finding[];
  finding_count: number;
  profile: Profile | null;
  call_trees: CallTree[];
  frames: Frame[];
}

// The script's own types.

type Child = Node | string | null | false;
type Attributes = Record<string, string | number>;

/** A function, as one chain of callers reaches it. */
interface Call {
  frame: Frame;
  caller: Call | null;
  callees: Call[];
  /** With all that it calls. */
  weight: number;
  /** How much of that passes a match of the search, here or in a callee. */
  matched: number;
  /** It or one of its callers is a match. */
  isInMatch: boolean;
}

interface Stacks {
  /** The root first, and callers before their callees. */
  calls: Call[];
  /** Each stack's call site, with that stack's weight. */
  sites: Call[];
  isWhole: boolean;
}

/** The part of a box of the flame graph that comes from one call. */
interface Share {
  call: Call;
  weight: number;
}

interface Direction {
  /** What stands in the next row. */
  next(stacks: Stacks, share: Share): Share[];
  /** How much of the share has a match, there or in a later row. */
  matched(stacks: Stacks, share: Share): number;
}

interface Flame {
  weight: Weight;
  /** Unpacked on first use. */
  stacks: () => Stacks;
}

/** Indexes of the samples that are drawn at one place of the timeline. */
interface ChartColumn {
  x: number;
  first: number;
  highest: number;
  last: number;
}

/** Null where it was not measured. */
type CellValue = number | string | null;

interface Column<Row> {
  title: string;
  value: (row: Row) => CellValue;
  /** For numbers. */
  format?: (value: number) => string;
  /** Instead of the value's text. */
  cell?: (row: Row) => Node;
  /** The flame graph that shows the same figure. */
  weight?: Weight;
}
