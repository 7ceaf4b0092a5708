package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.nfs.testing.NfsClient;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.function.BiConsumer;
import java.util.stream.IntStream;

/**
 * A load like Katcher's PostMark, with the BFS paper's sizes and directories. A transaction creates
 * or deletes a file, and reads or appends to another.
 */
final class PostMark {
  private static final int DIRECTORIES = 130;
  private static final int FILES = 500;
  private static final int TRANSACTIONS = 2_000;
  private static final int SMALLEST = 512;
  private static final int LARGEST = 16 << 10;

  private record Mail(Bytes directory, String name, Bytes handle) {}

  private final NfsClient nfs;
  private final List<Bytes> directories;
  private final List<Mail> pool = new ArrayList<>();
  private final Random random = new Random(1);
  private int made;

  PostMark(NfsClient nfs, Bytes top) {
    this.nfs = nfs;
    directories = IntStream.range(0, DIRECTORIES)
        .mapToObj(i -> nfs.mkdir(top, "s" + i, 0755))
        .toList();
  }

  void run(BiConsumer<String, Runnable> timer) {
    IntStream.range(0, FILES).forEach(i -> create());
    timer.accept(
        TRANSACTIONS + " PostMark transactions",
        () -> IntStream.range(0, TRANSACTIONS).forEach(i -> transact()));
    pool.forEach(mail -> nfs.remove(mail.directory(), mail.name()));
  }

  private void transact() {
    Bytes file = pool.get(random.nextInt(pool.size())).handle();
    int size = (int) nfs.stat(file).size();
    if (random.nextBoolean()) {
      assertThat(nfs.read(file, 0, size).size()).isEqualTo(size);
    } else if (size < LARGEST) {
      nfs.write(file, size, text(1 + random.nextInt(LARGEST - size)));
    }
    if (random.nextBoolean()) {
      create();
    } else {
      Mail old = pool.remove(random.nextInt(pool.size()));
      nfs.remove(old.directory(), old.name());
    }
  }

  private void create() {
    Bytes directory = directories.get(random.nextInt(DIRECTORIES));
    String name = Integer.toString(made++);
    Bytes handle = nfs.create(directory, name, 0644);
    nfs.write(handle, 0, text(random.nextInt(SMALLEST, LARGEST)));
    pool.add(new Mail(directory, name, handle));
  }

  private Bytes text(int size) {
    byte[] bytes = new byte[size];
    random.nextBytes(bytes);
    return Bytes.of(bytes);
  }
}
