// The one grammar of lists, pairs and conditions: `a, b`, `town=city`, `kg >= low`, `"City, State"="a ""b"""`.
import { type Context, described, refusal } from './context.js';

export const OPERATORS = ['!=', '<=', '>=', '=', '<', '>'] as const;

export type Operator = (typeof OPERATORS)[number];

export interface Condition {
  left: string;
  op: Operator;
  right: string;
}

/** A lone name has no `op`, and an empty `right`. */
export interface Term {
  left: string;
  op?: Operator;
  right: string;
}

interface Grammar {
  operators: readonly Operator[];
  /** Whether a comma starts another term. In an item of an array it is ordinary text. */
  commas: boolean;
}

/** Spaces around an operand are dropped. A quote is special only where an operand starts, so `5" pipe` is plain text. */
export function parseTerms(text: string, grammar: Grammar, context: Context): Term[] {
  let at = 0;
  const malformed = (problem: string): Error => refusal(context, `has ${problem} in ${described(text)}`);
  const operator = (): Operator | undefined => grammar.operators.find((op) => text.startsWith(op, at));
  const atEnd = (): boolean => at === text.length || (grammar.commas && text[at] === ',');
  const skipSpaces = (): void => {
    while (at < text.length && text[at].trim() === '') at++;
  };

  function quotedOperand(): string {
    const start = at + 1;
    do {
      at = text.indexOf('"', at + 1) + 1;
      if (at === 0) throw malformed('an unclosed quote');
    } while (text[at] === '"');
    return text.slice(start, at - 1).replaceAll('""', '"');
  }

  function operand(ends: () => boolean): string {
    skipSpaces();
    const start = at;
    if (text[at] !== '"') {
      while (!ends()) at++;
      return text.slice(start, at).trimEnd();
    }
    const value = quotedOperand();
    skipSpaces();
    if (!ends()) throw malformed('text after a closing quote');
    return value;
  }

  const terms: Term[] = [];
  do {
    const left = operand(() => atEnd() || operator() !== undefined);
    if (left === '') throw malformed('an empty name');
    const op = operator();
    if (op === undefined) {
      terms.push({ left, right: '' });
      continue;
    }
    at += op.length;
    skipSpaces();
    if (grammar.operators.length > 1 && operator()) throw malformed('an operator that is none of = != < <= > >=');
    terms.push({ left, op, right: operand(atEnd) });
  } while (at++ < text.length);
  return terms;
}
