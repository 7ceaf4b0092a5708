package dev.tagma.internal.blocks.host;

import dev.tagma.internal.blocks.config.StoreConfig;
import dev.tagma.internal.blocks.server.Shelf;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.log.Disk;
import dev.tagma.internal.log.FileDisk;
import dev.tagma.internal.state.RocksStore;
import dev.tagma.internal.state.StateDamage;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.DataLock;
import dev.tagma.internal.util.Folders;
import dev.tagma.internal.util.Halt;
import dev.tagma.internal.yaml.ConfigException;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;

/** A server's data folder, locked and open. */
final class OpenShelf implements Closeable {
  final DataLock lock;
  final Shelf shelf;

  private final Deque<Closeable> resources = new ArrayDeque<>();

  /** Opens it. If there is none and the server is not new, it starts as one to be rebuilt. */
  OpenShelf(ServerFolder folder, boolean isNew) throws IOException {
    Path data = Files.createDirectories(ServerFolder.data(folder.path()), KeyFolder.OWNER_ONLY);
    lock = DataLock.acquire(data, "server");
    resources.push(lock);
    try {
      SyncMark mark = new SyncMark(data);
      resources.push(mark);
      RocksStore index = new RocksStore(data.resolve("index"), mark::record);
      resources.push(index::close);
      mark.check(index.sequence());
      Disk.Handle fragments = new FileDisk(data).open("fragments");
      resources.push(fragments);
      Folders.sync(data);
      Folders.sync(folder.path());
      StoreConfig config = folder.config();
      long loss = isNew ? 0 : KeyFolder.random(Long.BYTES).asByteBuffer().getLong() | 1;
      shelf = new Shelf(
          index,
          fragments,
          config.shape(),
          new Shelf.Owner(config.identity(), folder.id().index()),
          loss,
          Clock.SYSTEM);
    } catch (ConfigException e) {
      close();
      throw new ConfigException(folder.path() + ": " + e.getMessage(), e);
    } catch (StateDamage e) {
      close();
      throw new Halt(explain(folder, e), e);
    } catch (IOException | RuntimeException e) {
      close();
      throw e;
    }
  }

  /** Returns what stopped a server, and what to do about it. */
  static String explain(ServerFolder folder, Throwable failure) {
    return failure.getMessage()
        + (failure instanceof StateDamage
            ? ". Move " + ServerFolder.data(folder.path())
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
