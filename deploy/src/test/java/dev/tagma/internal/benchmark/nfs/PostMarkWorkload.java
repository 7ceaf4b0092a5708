package dev.tagma.internal.benchmark.nfs;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.nfs.testing.NfsClient;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.function.BiConsumer;
import java.util.stream.IntStream;

/**
 * A file-system workload like Katcher's PostMark, which models a mail server. Each transaction
 * reads or appends to one file, and then creates or deletes a file.
 *
 * <p>The file sizes and the number of directories are those in section 8.2.1 of the PBFT paper
 * (Castro and Liskov, 2002). The paper uses 10,000 files and 100,000 transactions, where this class
 * uses {@link #INITIAL_FILES} and {@link #TRANSACTIONS}.
 */
final class PostMarkWorkload {
  private static final int DIRECTORIES = 130;
  private static final int INITIAL_FILES = 500;
  private static final int TRANSACTIONS = 2_000;
  private static final int MIN_FILE_BYTES = 512;
  private static final int MAX_FILE_BYTES = 16 << 10;

  private record PoolFile(Bytes directory, String name, Bytes handle) {}

  private final NfsClient nfs;
  private final List<Bytes> directories;
  private final List<PoolFile> pool = new ArrayList<>();
  private final Random random = new Random(1);
  private int createdCount;

  PostMarkWorkload(NfsClient nfs, Bytes root) {
    this.nfs = nfs;
    directories = IntStream.range(0, DIRECTORIES)
        .mapToObj(i -> nfs.mkdir(root, "s" + i, 0755))
        .toList();
  }

  /**
   * Creates the initial files, runs the transactions, and removes all files. Only the transactions
   * are passed to {@code timer}, which must run them.
   */
  void run(BiConsumer<String, Runnable> timer) {
    IntStream.range(0, INITIAL_FILES).forEach(i -> createFile());
    timer.accept(
        TRANSACTIONS + " PostMark transactions",
        () -> IntStream.range(0, TRANSACTIONS).forEach(i -> transact()));
    pool.forEach(file -> nfs.remove(file.directory(), file.name()));
  }

  private void transact() {
    Bytes file = pool.get(random.nextInt(pool.size())).handle();
    int size = (int) nfs.stat(file).size();
    if (random.nextBoolean()) {
      assertThat(nfs.read(file, 0, size).size()).isEqualTo(size);
    } else if (size < MAX_FILE_BYTES) {
      nfs.write(file, size, randomBytes(1 + random.nextInt(MAX_FILE_BYTES - size)));
    }
    if (random.nextBoolean()) {
      createFile();
    } else {
      PoolFile old = pool.remove(random.nextInt(pool.size()));
      nfs.remove(old.directory(), old.name());
    }
  }

  private void createFile() {
    Bytes directory = directories.get(random.nextInt(DIRECTORIES));
    String name = Integer.toString(createdCount++);
    Bytes handle = nfs.create(directory, name, 0644);
    nfs.write(handle, 0, randomBytes(random.nextInt(MIN_FILE_BYTES, MAX_FILE_BYTES)));
    pool.add(new PoolFile(directory, name, handle));
  }

  private Bytes randomBytes(int size) {
    byte[] bytes = new byte[size];
    random.nextBytes(bytes);
    return Bytes.of(bytes);
  }
}
