package dev.tagma.internal.blocks.host;

import dev.tagma.internal.blocks.config.BlockStoreConfig;
import dev.tagma.internal.blocks.server.BlockStorage;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.disk.Disk;
import dev.tagma.internal.disk.FileDisk;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.process.DataLock;
import dev.tagma.internal.store.CacheSizes;
import dev.tagma.internal.store.RocksStore;
import dev.tagma.internal.store.StateDamageException;
import dev.tagma.internal.time.Clock;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;

/** A block server's data folder, locked and with its storage open. */
final class BlockServerData implements Closeable {
  final DataLock lock;
  final BlockStorage storage;

  private final Deque<Closeable> resources = new ArrayDeque<>();

  /**
   * Locks and opens the data folder, creating it if necessary.
   *
   * @param isNew whether the whole store is being created. If not, a missing or empty folder means
   *     that the server has lost its data, and it starts as rebuilding
   */
  BlockServerData(BlockServerFolder folder, boolean isNew) throws IOException {
    Path data =
        Files.createDirectories(BlockServerFolder.data(folder.path()), KeyFolder.OWNER_ONLY);
    lock = DataLock.acquire(data, "server");
    resources.push(lock);
    try {
      SyncedSequenceFile syncedSequence = new SyncedSequenceFile(data);
      resources.push(syncedSequence);
      RocksStore index =
          new RocksStore(data.resolve("index"), CacheSizes.byDefault(), syncedSequence::record);
      resources.push(index::close);
      syncedSequence.check(index.sequence());
      index.compactIfFilesNeedIt();
      Disk.Handle fragments = new FileDisk(data).open("fragments");
      resources.push(fragments);
      Folders.sync(data);
      Folders.sync(folder.path());
      BlockStoreConfig config = folder.config();
      // The lowest bit is set because a loss id of 0 means that nothing was lost.
      long lossId = isNew ? 0 : KeyFolder.random(Long.BYTES).asByteBuffer().getLong() | 1;
      storage = new BlockStorage(
          index,
          fragments,
          config.codeParams(),
          new BlockStorage.Owner(config.identity(), folder.id().index()),
          lossId,
          Clock.SYSTEM);
    } catch (ConfigException e) {
      close();
      throw new ConfigException(folder.path() + ": " + e.getMessage(), e);
    } catch (StateDamageException e) {
      close();
      throw new FatalException(explain(folder, e), e);
    } catch (IOException | RuntimeException e) {
      close();
      throw e;
    }
  }

  /**
   * Returns the message of a failure that has stopped a server. If the server's data is damaged, it
   * adds the steps to rebuild it.
   */
  static String explain(BlockServerFolder folder, Throwable failure) {
    return failure.getMessage()
        + (failure instanceof StateDamageException
            ? ". Move " + BlockServerFolder.data(folder.path())
                + " away, start the server again, and run 'tagma blocks repair'"
            : "");
  }

  @Override
  public void close() throws IOException {
    while (!resources.isEmpty()) {
      resources.pop().close();
    }
  }
}
