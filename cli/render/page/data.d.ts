// The JSON that page.cc writes. Sizes are in bytes, and times in seconds.

interface Part { title: string; bytes: number }

interface Site {
  site: string; bytes: number; error: number; count: string;
  verdict: string; trend: string; holders: string[]; stack: string[];
}

type Point = [time: number, bytes: number];
interface Series { name: string; partial: boolean; points: Point[] }
interface Timeline { seconds: number; end: string; series: Series[] }

interface Change { site: string; before: number; after: number; error: number }
interface Changes { base: string; before: number; after: number; rows: Change[] }

// `parents`, `names` and each `own` have one entry for each node.
interface Flame {
  strings: string[]; parents: number[]; names: number[];
  views: { title: string; own: number[] }[];
  largestCut: number;
}

interface PageData {
  subject: string; version: string; answer: string; growth: string; grows: boolean;
  advice: string[]; notes: string[];
  resident: boolean; parts: Part[]; sites: Site[];
  timeline: Timeline | null; changes: Changes | null; flame: Flame;
}
