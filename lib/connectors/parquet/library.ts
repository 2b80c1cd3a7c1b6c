// These packages are ES modules only, which a CommonJS bundle cannot require on Node 20. The build makes this file a bundle of its own.
import type { Compressors } from 'hyparquet';
import { compressors as all } from 'hyparquet-compressors';

export { ByteWriter } from 'hyparquet-writer/src/bytewriter.js';
export { writePageHeader } from 'hyparquet-writer/src/datapage.js';
export { writeMetadata } from 'hyparquet-writer/src/metadata.js';
export { assembleColumn } from 'hyparquet/src/assemble.js';
export { parquetHeader, readColumn, readPage } from 'hyparquet/src/column.js';
export { DEFAULT_PARSERS, convert, parseFloat16 } from 'hyparquet/src/convert.js';
export { decompressPage } from 'hyparquet/src/datapage.js';
export { readRleBitPackedHybrid } from 'hyparquet/src/encoding.js';
export { parquetMetadataAsync, parquetSchema } from 'hyparquet/src/metadata.js';
export { isFlatColumn } from 'hyparquet/src/schema.js';

/** The library's LZ4 fails on an empty block, which Arrow writes for the dictionary of a column that has only nulls. */
export const compressors: Compressors = {
  ...all,
  LZ4_RAW: (input, length) => (length === 0 ? new Uint8Array(0) : all.LZ4_RAW!(input, length)),
};
