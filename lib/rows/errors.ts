/** The kinds of failure, with the exit status that the command gives each. */
export const EXIT_STATUS = {
  DATA: 1,
  IO: 1,
  ABORTED: 1,
  USAGE: 2,
  LOCKED: 3,
  CACHE_MISSING: 4,
  CACHE_DAMAGED: 4,
  CACHE_MISMATCH: 4,
} as const;

export type ErrorCode = keyof typeof EXIT_STATUS;

/** An expected failure. Its message is one sentence that names the cause and the way out. */
export class LookstageError extends Error {
  override readonly name = 'LookstageError';
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

export function hasCode(error: unknown, ...codes: string[]): boolean {
  return error instanceof Error && 'code' in error && codes.includes(String(error.code));
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Spells out the characters that a terminal would act on. */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** A user's value as a message shows it: in quotes, shortened, and safe for a terminal. */
export function shown(value: string | null): string {
  if (value === null) return 'null';
  return `"${printable(value.length > 80 ? `${value.slice(0, 80)}…` : value)}"`;
}

/** A label such as `the cache x`, for the start of a sentence. A file's name stays as it is. */
export const opening = (label: string): string => label.replace(/^the /, 'The ');
