// The JSON that page.cc writes. Numbers are bytes and seconds. What needs no
// arithmetic comes as text, in the words that the terminal has too.

interface Part { title: string; bytes: number }

// `note` says what is left out, or why there are no rows.
interface Table<Row> { rows: Row[]; note: string }
interface Placed { site: string; stack: string[] }

interface Site extends Placed {
  size: string; error: string; count: string;
  verdict: string; trend: string; holders: string[];
}
interface Holder { size: string; holder: string; site: string }
interface BusyLine extends Placed {
  calls: string; error: string; share: string; allocated: string; lifetimes: string;
}
interface Change extends Placed { change: string; error: string; grew: boolean; before: string; after: string }
interface Changes extends Table<Change> { answer: string; grows: boolean; sentences: string[]; notes: string[] }

// A level holds until the next point.
type Point = [time: number, bytes: number, isGuess: boolean];
interface Series { name: string; role: "rss" | "heap" | "site"; grows: boolean; points: Point[] }
interface Chart {
  title: string; note: string; series: Series[];
  onset: number | null; limit: number | null; peak: Point | null;
}
interface Timeline { seconds: number; origin: string; end: string; whole: Chart; growth: Chart[] }

// `parents`, `names` and each `own` have one entry for each node. A name is a position in `places`.
interface Flame {
  places: [name: string, file: string, line: number][];
  parents: number[]; names: number[];
  views: { title: string; counts: boolean; own: number[] }[];
  first: string;  // The title of the view to open with, if there is such a one.
  omitsRuntime: boolean;
  largestCut: number;
}

interface PageData {
  subject: string; date: string; version: string;
  changes: Changes | null;
  answer: string; growth: string; grows: boolean; advice: string[]; notes: string[];
  timeline: Timeline | null;
  resident: boolean; parts: Part[];
  sites: Table<Site> & { title: string };
  holders: Table<Holder>;
  churn: Table<BusyLine> & { summary: string; caveat: string };
  flame: Flame;
}
