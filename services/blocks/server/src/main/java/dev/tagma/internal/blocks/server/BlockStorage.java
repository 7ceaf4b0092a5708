package dev.tagma.internal.blocks.server;

import dev.tagma.Bytes;
import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.BlockReply;
import dev.tagma.internal.blocks.coding.CodeParameters;
import dev.tagma.internal.blocks.coding.FragmentProof;
import dev.tagma.internal.blocks.coding.StoredFragment;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.disk.Disk;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.text.RateLimitedLogger;
import dev.tagma.internal.time.Clock;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/**
 * A block server's persistent storage: an index of block records, and a file of fragments. A crash
 * undoes every change since the last {@link #sync}.
 */
public final class BlockStorage {
  static final int FORMAT = 1;

  private final CodeParameters codeParams;
  private final BufferedIndex index;
  private final FragmentFile fragmentFile;
  private final StorageCounters counters;
  private boolean countersChanged;

  /**
   * The store and the server that the stored data belongs to. It is checked at every start, so that
   * a server cannot run on another server's data.
   *
   * @param store the hash of the store's id and code parameters
   */
  public record Owner(Digest store, int server) {}

  /**
   * A fragment's entry in the index: the slot of the fragment file that holds its bytes, and its
   * proof.
   */
  private record FragmentLocation(int slot, FragmentProof proof) implements Encodable {
    @Override
    public void writeTo(Encoder out) {
      out.number(slot).value(proof);
    }
  }

  /**
   * Opens a server's storage, and initialises it if the index is empty.
   *
   * @param lossIdIfEmpty 0 if the server has never run. Otherwise an empty index means that the
   *     server has lost its data, and this random number becomes the id of that loss
   */
  public BlockStorage(
      OrderedStore store,
      Disk.Handle fragments,
      CodeParameters codeParams,
      Owner owner,
      long lossIdIfEmpty,
      Clock clock) {
    this.codeParams = codeParams;
    index = new BufferedIndex(store);
    Bytes headerKey = BufferedIndex.KeyPrefix.HEADER.key();
    Optional<Owner> recorded = index.get(headerKey, BlockStorage::readOwner);
    ConfigException.require(
        recorded.orElse(owner).equals(owner),
        "its data is that of another server or store, or f, m or block-size has been changed");
    fragmentFile = new FragmentFile(
        fragments,
        index,
        codeParams.fragmentBytes(),
        new RateLimitedLogger(BlockStorage.class, clock));
    counters = index
        .get(BufferedIndex.KeyPrefix.COUNTERS.key(), StorageCounters::read)
        .orElseGet(StorageCounters::new);
    if (recorded.isEmpty()) {
      index.put(headerKey, out -> out.number(FORMAT).value(owner.store()).number(owner.server()));
      setLossId(lossIdIfEmpty);
    }
    sync();
  }

  public BlockReply.ServerStatus status() {
    return new BlockReply.ServerStatus(
        counters.blocks, fragmentFile.used(), counters.staged(), counters.lossId);
  }

  boolean isRebuilding() {
    return counters.lossId != 0;
  }

  void setLossId(long lossId) {
    counters.lossId = lossId;
    countersChanged = true;
  }

  long stagedBy(ClientId client) {
    return counters.stagedBy(client);
  }

  BlockRecord blockRecord(BlockId block) {
    return index
        .get(
            BufferedIndex.KeyPrefix.BLOCK_RECORDS.key(block),
            in -> BlockRecord.read(in, codeParams))
        .orElse(BlockRecord.EMPTY);
  }

  /**
   * Replaces a block's record, and frees the fragments of the versions that the new record no
   * longer lists.
   */
  void replace(BlockId block, BlockRecord old, BlockRecord next) {
    if (next.equals(old)) {
      return;
    }
    index.put(BufferedIndex.KeyPrefix.BLOCK_RECORDS.key(block), next);
    counters.replace(old, next);
    countersChanged = true;
    Set<Digest> dropped = old.versions();
    dropped.removeAll(next.versions());
    for (Digest version : dropped) {
      location(block, version).ifPresent(location -> {
        fragmentFile.release(location.slot());
        index.delete(BufferedIndex.KeyPrefix.FRAGMENTS.key(block, version));
      });
    }
  }

  boolean hasFragment(BlockId block, Digest version) {
    return location(block, version).isPresent();
  }

  Optional<StoredFragment> fragment(BlockId block, Digest version) {
    return location(block, version).flatMap(this::read);
  }

  /**
   * Stores a fragment. A server has only one valid fragment for each version, so an existing
   * fragment is overwritten in place only if it is corrupt.
   */
  void putFragment(BlockId block, Digest version, StoredFragment fragment) {
    Optional<FragmentLocation> old = location(block, version);
    if (old.flatMap(this::read).filter(fragment::isSameAs).isPresent()) {
      return;
    }
    int slot = old.map(FragmentLocation::slot).orElseGet(fragmentFile::allocate);
    fragmentFile.write(slot, fragment.bytes());
    index.put(
        BufferedIndex.KeyPrefix.FRAGMENTS.key(block, version),
        new FragmentLocation(slot, fragment.proof()));
  }

  /**
   * Returns one page of the indices of the blocks that have records, in the volume of {@code from}
   * and starting at its index. It syncs first, because a scan sees only synced entries.
   */
  List<Long> listBlocks(BlockId from) {
    sync();
    List<Long> indices = new ArrayList<>();
    index.scan(
        BufferedIndex.KeyPrefix.BLOCK_RECORDS.key(from),
        found -> indices.add(found) && indices.size() < BlockReply.BlockList.PAGE_SIZE);
    return indices;
  }

  boolean isDirty() {
    return countersChanged || fragmentFile.isDirty();
  }

  void sync() {
    if (countersChanged) {
      index.put(BufferedIndex.KeyPrefix.COUNTERS.key(), counters);
      countersChanged = false;
    }
    fragmentFile.sync();
  }

  private Optional<FragmentLocation> location(BlockId block, Digest version) {
    return index.get(
        BufferedIndex.KeyPrefix.FRAGMENTS.key(block, version),
        in -> new FragmentLocation(in.upTo(Integer.MAX_VALUE), FragmentProof.read(in, codeParams)));
  }

  private Optional<StoredFragment> read(FragmentLocation location) {
    return fragmentFile
        .read(location.slot())
        .map(fragment -> new StoredFragment(location.proof(), fragment));
  }

  private static Owner readOwner(Decoder in) {
    long format = in.number();
    ConfigException.require(
        format == FORMAT,
        "its data has format " + format + ", and this release reads " + FORMAT
            + "; use the release that wrote it");
    return new Owner(Digest.read(in), in.upTo(Integer.MAX_VALUE));
  }
}
