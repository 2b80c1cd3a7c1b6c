"""The launcher on real Spark, held against the command on one machine. .ci/spark runs this."""
import datetime
import decimal
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import unittest
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.errors import PythonException
from pyspark.sql import functions as F

import cluster
import lookstage_spark
from lookstage_spark import Lookstage, LookstageError

AWKWARD = ['', None, 'two\nlines', 'cr\r\nlf', 'a,"b"', ' \\N ', 'Straße 🙂']
# On so few rows, the optimising compiler costs more time than it saves.
QUICK_START = '-XX:TieredStopAtLevel=1 -XX:+UseSerialGC'
DIMENSION = {'key': 'id', 'history': True, 'surrogate_key': 'sk', 'create': True, 'trim': True, 'ignore_case': True, 'full': True}
DIMENSION_FLAGS = '--key id --history --surrogate-key sk --create --trim --ignore-case --full'.split()


def setUpModule():
    global spark, root
    root = tempfile.mkdtemp(prefix='lookstage-test-')
    spark = cluster.start(root, {'spark.executor.extraJavaOptions': QUICK_START, 'spark.driver.extraJavaOptions': QUICK_START})


def tearDownModule():
    spark.stop()
    shutil.rmtree(root, ignore_errors=True)


def day(number):
    return datetime.datetime(2026, 3, number, tzinfo=datetime.timezone.utc)


def bag(table, without=()):
    """The rows, whatever their order."""
    return Counter(tuple(row.items()) for row in table.drop_columns(list(without)).to_pylist())


def customers(ids, night):
    """Each night spells the keys in another way, and changes every third row."""
    spell = [lambda n: f'c{n}', lambda n: f' C{n}', lambda n: f'c{n}\u00a0'][night % 3]
    return pa.table({
        'id': [spell(n) for n in ids],
        'note': pa.array([AWKWARD[(n + night * (n % 3 == 0)) % len(AWKWARD)] for n in ids], pa.string()),
        'credit': pa.array([decimal.Decimal(n) / 4 for n in ids], pa.decimal128(12, 2)),
        'tier': pa.array([n % 5 for n in ids], pa.int16()),
    })


def frame(table):
    return spark.createDataFrame(table)


class SparkTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp(dir=root))
        self.stage = Lookstage(self.folder / 'caches')
        faulty = [sys.executable, str(Path(__file__).with_name('faulty.py')), str(self.folder)]
        self.faulty = Lookstage(self.stage.cache_dir, faulty + self.stage.command)

    def command(self, *words):
        words = [*self.stage.command, *words, '--quiet', '--cache-dir', self.stage.cache_dir]
        return subprocess.run(words, cwd=self.folder, check=True, stdout=subprocess.PIPE).stdout

    def table(self, *words):
        self.command(*words, '-o', 'out.parquet')
        return pq.read_table(self.folder / 'out.parquet')

    def alone(self, command, rows, *words):
        pq.write_table(rows, self.folder / 'in.parquet')
        return self.table(command, 'in.parquet', *words)

    def exported(self, shards):
        return pa.concat_tables(self.table('cache', 'export', f'dim.{n + 1}') for n in range(shards))

    def runs(self, shards):
        return [[run['id'] for run in json.loads(self.command('cache', 'log', f'dim.{n + 1}', '--json'))] for n in range(shards)]

    def assert_dimension(self, shards):
        whole = self.exported(shards)
        self.assertEqual(bag(whole, ['sk']), bag(self.table('cache', 'export', 'one'), ['sk']))
        self.assertEqual(len(set(whole['sk'].to_pylist())), len(whole))
        return whole

    def test_lookup_keeps_every_value(self):
        ids = range(len(AWKWARD))
        reference = pa.table({
            'code': AWKWARD,
            'text': AWKWARD[::-1],
            'price': pa.array([decimal.Decimal('12345678901234567890.12300') + n for n in ids], pa.decimal128(30, 5)),
            'ratio': [n / 3 for n in ids],
            'big': [2 ** 63 - 1 - n for n in ids],
            'seen': [day(8) + datetime.timedelta(hours=n, microseconds=1) for n in ids],
            'local': [datetime.datetime(2026, 3, 8, 2, 30, n) for n in ids],
            'born': [datetime.date(1900 + n, 1, 1) for n in ids],
            'ok': [n % 2 == 0 for n in ids],
            'blob': [bytes(range(n)) for n in ids],
        })
        pq.write_table(reference, self.folder / 'reference.parquet')
        self.command('cache', 'build', 'codes', '--from', 'reference.parquet', '--key', 'code')
        facts = pa.table({'n': range(400), 'code': [(AWKWARD + ['unknown'])[n % 8] for n in range(400)]})
        rows = frame(facts).repartition(3).withColumn('nested', F.create_map(F.lit('n'), F.array('n')))
        expected = self.alone('lookup', facts, '--cache', 'codes', '--on', 'code', '--matched', 'found')

        self.addCleanup(setattr, lookstage_spark, 'CHUNK_BYTES', lookstage_spark.CHUNK_BYTES)
        self.addCleanup(spark.conf.unset, 'spark.sql.execution.arrow.maxRecordsPerBatch')
        lookstage_spark.CHUNK_BYTES = 1
        spark.conf.set('spark.sql.execution.arrow.maxRecordsPerBatch', 100)
        enriched = self.stage.lookup(rows, 'codes', on='code', matched='found')
        with self.assertRaisesRegex(LookstageError, 'already has a column "n"'):
            self.stage.lookup(rows, 'codes', on='code', return_='n=text')
        with self.assertRaisesRegex(LookstageError, 'Placeholders would go to copies'):
            self.stage.lookup(rows, 'codes', on='code', on_miss='insert')
        # The executors have only what was sent to them.
        shutil.rmtree(self.stage.cache_dir)
        result = enriched.toArrow()
        self.assertEqual(bag(result, ['nested']), bag(expected))
        self.assertEqual(result['nested'].to_pylist(), [[('n', [n])] for n in result['n'].to_pylist()])
        self.assertEqual(Counter(result['found'].to_pylist()), {True: 300, False: 100})

    def test_history_equals_one_machine_though_tasks_are_killed_or_doubled(self):
        def both(night, ids):
            rows, at = customers(ids, night), day(night).isoformat()
            tagged = self.faulty.load(frame(rows), 'dim', shards=3, run_id=f'night {night}', at=at, **DIMENSION)
            expected = self.alone('load', rows, '--cache', 'one', '--at', at, *DIMENSION_FLAGS)
            self.assertEqual(bag(tagged.toArrow(), ['sk']), bag(expected, ['sk']))
            return Counter(expected['_tag'].to_pylist())

        (self.folder / 'twin.1').touch()
        both(1, range(300))
        faults = [self.folder / 'kill-after.1', self.folder / 'twin.2', self.folder / 'kill-before.3']
        for fault in faults:
            fault.touch()
        self.assertEqual(both(3, range(30, 350)), {'INSERT': 50, 'UPDATE': 90, 'UNCHANGED': 180, 'DELETE': 30})
        self.assertFalse(any(fault.exists() for fault in faults), 'two tasks were killed, and one ran twice at once')
        self.assertEqual(self.runs(3), [['night 1', 'night 3']] * 3)
        self.assert_dimension(3)

        facts = pa.table({'buyer': [f'C{n % 400} ' for n in range(1200)], 'when': [day(2 + n % 3) for n in range(1200)]})
        result = self.stage.lookup(frame(facts), 'dim', on='buyer=id', as_of='when', on_miss='insert').toArrow()
        expected = self.alone('lookup', facts, '--cache', 'one', '--on', 'buyer=id', '--as-of', 'when', '--on-miss', 'insert')
        self.assertEqual(bag(result, ['sk']), bag(expected, ['sk']))
        versions = {row['sk']: (row['id'].strip().lower(), row['valid_from']) for row in self.assert_dimension(3).to_pylist()}
        found = [row for row in result.to_pylist() if row['sk'] is not None]
        self.assertEqual(len(found), len(expected) - expected['sk'].null_count)
        self.assertEqual([versions[row['sk']] for row in found], [(row['buyer'].strip().lower(), row['valid_from']) for row in found])

    def test_a_failed_job_is_finished_by_running_it_again(self):
        options = {'key': 'id', 'shards': 3, 'run_id': 'first', 'history': True, 'surrogate_key': 'sk', 'create': True}
        rows = customers(range(100), 0)
        (self.folder / 'down.3').touch()
        with self.assertRaisesRegex(PythonException, 'is down'):
            self.faulty.load(frame(rows), 'dim', **options)
        self.assertTrue(os.path.exists(self.folder / 'caches' / 'dim.1' / 'head'))
        with self.assertRaisesRegex(LookstageError, 'not in step'):
            self.stage.lookup(frame(rows), 'dim', on='id')
        with self.assertRaisesRegex(LookstageError, 'has 3 shards, and this call has 2'):
            self.stage.load(frame(rows), 'dim', **{**options, 'shards': 2})

        shuffled = rows.take(random.Random(1).sample(range(100), 100))
        tagged = self.stage.load(frame(shuffled).repartition(3), 'dim', **options).toArrow()
        self.assertEqual(tagged['_tag'].to_pylist(), ['INSERT'] * 100)
        self.assertEqual(self.runs(3), [['first']] * 3)
        whole = self.exported(3)
        self.assertEqual(len(set(whole['valid_from'].to_pylist())), 1)
        self.assertEqual(bag(tagged.select(['id', 'sk'])), bag(whole.select(['id', 'sk'])))

    def test_the_guard_counts_the_whole_input_and_an_empty_shard_takes_part(self):
        options = {'key': 'id', 'shards': 3, 'full': True}
        rows = pa.table({'id': range(24)})
        self.stage.load(frame(rows), 'dim', run_id='all', **options)
        self.assertLessEqual(max(len(self.table('cache', 'export', f'dim.{n}')) for n in (1, 2, 3)), 10, 'no shard would refuse by itself')
        with self.assertRaisesRegex(LookstageError, 'would delete 23 of 24 live rows'):
            self.stage.load(frame(rows[:1]), 'dim', run_id='one', **options)
        self.assertEqual(self.runs(3), [['all']] * 3)
        tagged = self.stage.load(frame(rows[:1]), 'dim', run_id='one', max_delete=23, **options).toArrow()
        self.assertEqual(Counter(tagged['_tag'].to_pylist()), {'UNCHANGED': 1, 'DELETE': 23})
        self.assertEqual(self.exported(3).to_pylist(), [{'id': 0}])

    def test_a_feed_keeps_its_order_within_a_key(self):
        draw = random.Random(2)
        feed = pa.table({
            'id': [draw.choice(['%d', '%03d', '+%d']) % draw.randrange(20) for _ in range(300)],
            'op': [draw.choice('UUUD') for _ in range(300)],
            'tags': [[draw.randrange(3)] for _ in range(300)],
            'seq': range(300),
        })
        options = {'key': 'id', 'type': 'id:integer', 'op_column': 'op', 'ignore': 'seq', 'shards': 2, 'run_id': 'feed'}
        expected = self.alone('load', feed, '--cache', 'one', *'--key id --type id:integer --op-column op --ignore seq'.split())
        tagged = self.stage.load(frame(feed), 'dim', **options).toArrow()
        self.assertEqual(bag(tagged), bag(expected))
        self.assertEqual(bag(self.exported(2)), bag(self.table('cache', 'export', 'one')))
        again = self.stage.load(frame(feed).repartition(3), 'dim', order_by='seq', **options).toArrow()
        self.assertEqual(again.sort_by('seq'), tagged.sort_by('seq'))
        self.assertEqual(self.runs(2), [['feed']] * 2)
