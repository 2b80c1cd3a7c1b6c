import type { Piscina } from 'piscina';
import { LookstageError, messageOf } from '../../rows/errors.js';
import type { Operator, OperatorPlan, Work } from '../../stages/step.js';
import { type Stripe, readStripe } from '../../store/residency.js';
import { collectionCount } from './collector.js';
import { type Answer, type Call, type Task, type Timed, assumeWork, operatorFor, runOperators, workData } from './tasks.js';

/** Below this many bytes, the calling thread is done before a worker would be up to speed. */
const WORTH_A_WORKER = 12 * 2 ** 20;
/** A worker holds a few tasks, because the calling thread hands out more only between tasks of its own. */
const TASKS_PER_WORKER = 3;

interface Pending {
  /** Lower goes first, so that the oldest unit is never left waiting. */
  priority: number;
  here(): void;
  away(pool: Piscina): Promise<void>;
  fail(error: unknown): void;
}

/** Runs tasks on the calling thread and on `count - 1` workers, which start only when there is enough to do. */
export class Threads {
  readonly count: number;
  private pool?: Promise<Piscina>;
  private started?: Piscina;
  /** How many more tasks the workers that are up can take. */
  private openings = 0;
  private readonly queue: Pending[] = [];
  private turn?: NodeJS.Immediate;
  /** Whether a worker has answered in this turn of the event loop. */
  private answered = false;
  private failure?: unknown;
  private epoch = 0;
  private nextId = 0;
  private readonly ids = new WeakMap<OperatorPlan, number>();
  private readonly operators = new WeakMap<OperatorPlan, Operator>();

  constructor(count: number) {
    this.count = count;
  }

  /** How many units keep all the threads busy. */
  get unitsInFlight(): number {
    return this.pool ? (this.count - 1) * (TASKS_PER_WORKER + 1) + 3 : 1;
  }

  /** Says that about this many bytes of work are coming. */
  expect(bytes: number): void {
    if (bytes < WORTH_A_WORKER || this.count === 1 || this.pool) return;
    this.pool = this.start();
    this.pool.catch((error: unknown) => (this.failure = workerFailure(error)));
  }

  /** Lets the workers drop their operators, and the caches that those hold on to. */
  forget(): void {
    this.epoch++;
  }

  section(calls: Call[], work: Work, priority: number): Promise<Timed[]> {
    return new Promise((resolve, fail) =>
      this.submit({
        priority,
        fail,
        here: () =>
          resolve(
            runOperators(
              calls,
              calls.map(({ plan }) => this.operator(plan)),
              work,
            ),
          ),
        away: async (pool) => {
          const answer = await ask(pool, {
            kind: 'section',
            epoch: this.epoch,
            ids: calls.map(({ plan }) => this.id(plan)),
            calls,
            work: workData(work),
          });
          if (answer.work) assumeWork(work, answer.work);
          resolve(answer.results ?? []);
        },
      }),
    );
  }

  async readStripes(stripes: Stripe[]): Promise<void> {
    this.expect(stripes.reduce((sum, { length }) => sum + length, 0) / 8);
    const reads = stripes.map(
      (stripe) =>
        new Promise<void>((resolve, fail) =>
          this.submit({
            priority: -1,
            fail,
            here: () => resolve(readStripe(stripe)),
            away: async (pool) => resolve(void (await ask(pool, { kind: 'stripe', stripe }))),
          }),
        ),
    );
    // No file may be closed while a thread still reads it.
    await Promise.allSettled(reads);
    await Promise.all(reads);
  }

  async close(): Promise<void> {
    clearImmediate(this.turn);
    await this.pool?.then(
      (pool) => pool.destroy(),
      () => {},
    );
  }

  private async start(): Promise<Piscina> {
    const [{ Piscina }, { createRequire }] = await Promise.all([import('piscina'), import('node:module')]);
    const workers = this.count - 1;
    const pool = new Piscina({
      filename: createRequire(import.meta.url).resolve('#worker'),
      minThreads: workers,
      maxThreads: workers,
      concurrentTasksPerWorker: TASKS_PER_WORKER,
      recordTiming: false,
    });
    pool.on('error', (error: unknown) => (this.failure = workerFailure(error)));
    this.started = pool;
    for (let n = 0; n < workers; n++) {
      const up = (): void => {
        this.openings += TASKS_PER_WORKER;
        this.dispatch();
      };
      ask(pool, { kind: 'ready' }).then(up, (error: unknown) => (this.failure = error));
    }
    return pool;
  }

  private submit(pending: Pending): void {
    this.queue.splice(this.queue.findLastIndex((other) => other.priority <= pending.priority) + 1, 0, pending);
    this.dispatch();
  }

  private dispatch(): void {
    const { queue } = this;
    if (this.failure) for (const pending of queue.splice(0)) pending.fail(this.failure);
    while (this.openings > 0 && queue.length > 0) {
      const pending = queue.shift() as Pending;
      this.openings--;
      void pending
        .away(this.started as Piscina)
        .catch(pending.fail)
        .then(() => {
          this.openings++;
          this.answered = true;
          this.dispatch();
        });
    }
    // One task to a turn of the event loop, so that timers keep the locks alive and answers get through.
    if (queue.length > 0) this.turn ??= setImmediate(() => this.work());
  }

  private work(): void {
    this.turn = undefined;
    // While answers keep coming, this thread has their ordered parts to run, and a task of its own would leave a worker idle.
    const pending = this.answered ? undefined : this.queue.shift();
    this.answered = false;
    try {
      pending?.here();
    } catch (error) {
      pending?.fail(error);
    }
    this.dispatch();
  }

  private id(plan: OperatorPlan): number {
    if (!this.ids.has(plan)) this.ids.set(plan, this.nextId++);
    return this.ids.get(plan) as number;
  }

  private operator(plan: OperatorPlan): Operator {
    if (!this.operators.has(plan)) this.operators.set(plan, operatorFor(plan));
    return this.operators.get(plan) as Operator;
  }
}

function workerFailure(error: unknown): LookstageError {
  return new LookstageError('IO', `A worker thread failed (${messageOf(error)}); run again, with --threads 1 if it keeps failing.`, {
    cause: error,
  });
}

async function ask(pool: Piscina, task: Task): Promise<Answer> {
  const answer: Answer = await pool
    .run({ ...task, collections: collectionCount() })
    .catch((error: unknown) => Promise.reject(workerFailure(error)));
  if (!answer.error) return answer;
  throw answer.error.code ? new LookstageError(answer.error.code, answer.error.message) : workerFailure(answer.error.message);
}
