package dev.tagma.internal.store.rocks;

import dev.tagma.internal.process.FileLimit;
import java.util.function.Consumer;
import org.rocksdb.BlockBasedTableConfig;
import org.rocksdb.BloomFilter;
import org.rocksdb.CompressionType;
import org.rocksdb.IndexType;
import org.rocksdb.InfoLogLevel;
import org.rocksdb.LRUCache;
import org.rocksdb.Options;
import org.rocksdb.RocksObject;
import org.rocksdb.StringAppendOperator;

/**
 * The options with which RocksDB is opened. Each method passes the native objects that it creates
 * to {@code owner}, which must close them after the database.
 */
final class RocksOptions {
  private static final double MEMTABLE_FILTER_RATIO = 0.02;
  private static final int BLOOM_BITS = 10;

  /**
   * How many flushed memtables are compacted together. Random writes touch every file of the next
   * level, so twice RocksDB's default of 4 rewrites that level half as often.
   */
  private static final int LEVEL_0_FILES = 8;

  /**
   * The block cache has four shards, and not RocksDB's default of 64. A table of release 0.1.0 has
   * one filter of up to a few MiB, which stays cached only if it fits in a shard.
   */
  private static final int CACHE_SHARD_BITS = 2;

  /**
   * The version of RocksDB's table format. It is fixed, so that upgrading RocksDB does not change
   * what is written.
   */
  private static final int TABLE_FORMAT = 6;

  private RocksOptions() {}

  static Options forStore(CacheSizes sizes, Consumer<RocksObject> owner) {
    return common(owner)
        .setCreateIfMissing(true)
        .setCompressionType(CompressionType.NO_COMPRESSION)
        .setBottommostCompressionType(CompressionType.LZ4_COMPRESSION)
        .setWriteBufferSize(sizes.memtable())
        .setLevel0FileNumCompactionTrigger(LEVEL_0_FILES)
        // Most reads are of keys that are not in the memtable. A Bloom filter finds that out much
        // faster than the memtable's skip list.
        .setMemtablePrefixBloomSizeRatio(MEMTABLE_FILTER_RATIO)
        .setMemtableWholeKeyFiltering(true)
        // There is one writer, and a skip list that allows several is slower at sorted keys.
        .setAllowConcurrentMemtableWrite(false)
        .setAllowFAllocate(false)
        .setInfoLogLevel(InfoLogLevel.WARN_LEVEL)
        .setKeepLogFileNum(2)
        .setMaxLogFileSize(8 << 20)
        .setTableFormatConfig(tables(owner)
            .setFormatVersion(TABLE_FORMAT)
            .setBlockCache(own(new LRUCache(sizes.blocks(), CACHE_SHARD_BITS), owner))
            // Indexes and filters grow with the data, so they must be in the cache to be bounded.
            // They are divided into small parts, so that loading one costs no more than a block.
            .setCacheIndexAndFilterBlocks(true)
            .setCacheIndexAndFilterBlocksWithHighPriority(true)
            .setIndexType(IndexType.kTwoLevelIndexSearch)
            .setPartitionFilters(true)
            .setPinTopLevelIndexAndFilter(true));
  }

  /** Returns the options for a damaged store. Each block is read about once, so none is cached. */
  static Options forDamagedCopy(Consumer<RocksObject> owner) {
    return common(owner)
        .setParanoidChecks(false)
        .setTableFormatConfig(tables(owner).setNoBlockCache(true));
  }

  private static Options common(Consumer<RocksObject> owner) {
    return own(new Options(), owner)
        // With any limit on open files, RocksDB opens a table only when it is read. So one damaged
        // table does not make the others unreadable.
        .setMaxOpenFiles(FileLimit.PROCESS.storeFiles())
        .setMergeOperator(own(new StringAppendOperator(""), owner));
  }

  /** RocksDB uses a table's stored Bloom filter only if some filter policy is set. */
  private static BlockBasedTableConfig tables(Consumer<RocksObject> owner) {
    return new BlockBasedTableConfig().setFilterPolicy(own(new BloomFilter(BLOOM_BITS), owner));
  }

  private static <T extends RocksObject> T own(T resource, Consumer<RocksObject> owner) {
    owner.accept(resource);
    return resource;
  }
}
