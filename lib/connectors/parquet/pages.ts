// The pages of a flat column. The library would make an object of each string and several arrays of each page of picks, which
// costs more than all the rest, so those two kinds are taken from the page's own bytes.
import { crc32 } from 'node:zlib';
import type { DataReader, PageHeader } from 'hyparquet';
import type { ColumnDecoder } from 'hyparquet/src/types.js';
import { FieldList } from './field-list.js';
import { compressors, convert, decompressPage, parquetHeader, readPage, readRleBitPackedHybrid } from './library.js';
import type { Spelling } from './spelling.js';

const readerOf = (bytes: Uint8Array): DataReader => ({ view: new DataView(bytes.buffer, bytes.byteOffset, bytes.length), offset: 0 });

export class FlatPages {
  private readonly fields = new FieldList();
  private readonly dictionary = new FieldList();

  constructor(private readonly spell: Spelling['text']) {}

  /** The pages of one chunk. Each is valid until the next is asked for. */
  *of(reader: DataReader, decoder: ColumnDecoder): Generator<FieldList> {
    const { fields, dictionary, spell } = this;
    const strings = !spell && decoder.type === 'BYTE_ARRAY';
    dictionary.length = 0;
    while (reader.offset < reader.view.byteLength) {
      const header = parquetHeader(reader);
      const stored = new Uint8Array(reader.view.buffer, reader.offset, header.compressed_page_size);
      if (header.crc !== undefined && (crc32(stored) | 0) !== header.crc) throw new Error('a page fails its checksum');
      reader.offset += stored.length;
      const encoding = (header.data_page_header ?? header.data_page_header_v2)?.encoding;
      if (header.dictionary_page_header && strings) {
        const all = new Uint8Array(header.dictionary_page_header.num_values).fill(1);
        dictionary.fillPlain(decompressPage(stored, header.uncompressed_page_size, decoder.codec, compressors), all);
      } else if (encoding === undefined) {
        dictionary.fill(convert(readPage(readerOf(stored), header, decoder, undefined, 0).data!, decoder), spell);
      } else if (encoding.endsWith('_DICTIONARY')) {
        const { values, present } = splitPage(stored, header, decoder);
        yield fields.fillPicked(dictionary, picksOf(values, present), present);
      } else if (encoding === 'PLAIN' && strings) {
        const { values, present } = splitPage(stored, header, decoder);
        yield fields.fillPlain(values, present);
      } else {
        yield fields.fill(readPage(readerOf(stored), header, decoder, undefined, 0).data!, spell);
      }
    }
  }
}

/** A data page's encoded values, and for each row whether it has one. */
function splitPage(stored: Uint8Array, header: PageHeader, { codec, element }: ColumnDecoder): { values: Uint8Array; present: Uint8Array } {
  const { data_page_header: first, data_page_header_v2: second, uncompressed_page_size: size } = header;
  const present = new Uint8Array((first ?? second)!.num_values);
  // A page of the first version is compressed whole. One of the second has its levels in front of what is compressed.
  const page = second ? stored.subarray(second.repetition_levels_byte_length) : decompressPage(stored, size, codec, compressors);
  const levels = readerOf(page);
  if (element.repetition_type === 'REQUIRED') present.fill(1);
  else readRleBitPackedHybrid(levels, 1, present, second?.definition_levels_byte_length);
  if (!second) return { values: page.subarray(levels.offset), present };
  const values = page.subarray(second.definition_levels_byte_length);
  const valueBytes = size - (stored.length - values.length);
  const compressed = second.is_compressed !== false && valueBytes > 0;
  return { values: compressed ? decompressPage(values, valueBytes, codec, compressors) : values, present };
}

/** The first byte is the number of bits in a pick, and 0 where the dictionary has one value. */
function picksOf(values: Uint8Array, present: Uint8Array): Int32Array {
  let count = 0;
  for (let i = 0; i < present.length; i++) if (present[i] !== 0) count++;
  const picks = new Int32Array(count);
  if (count > 0 && values[0] !== 0) readRleBitPackedHybrid(readerOf(values.subarray(1)), values[0], picks, values.length - 1);
  return picks;
}
