package dev.tagma.internal.nfs.testing;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;

/**
 * An NFS client without a cache, which makes one call at a time and checks the form of every reply.
 */
public final class NfsClient {
  public static final int NFS = 100_003;
  public static final int MOUNT = 100_005;

  /**
   * For each procedure, what follows a failure's status: 'a' for post_op_attr, and 'w' for
   * wcc_data.
   */
  private static final List<String> FAILURES = List.of(
      "", "", "w", "a", "a", "a", "a", "w", "w", "w", "w", "w", "w", "w", "ww", "aw", "a", "a", "a",
      "a", "a", "w");

  public record Entry(
      String name, long id, long cookie, Optional<Stat> stat, Optional<Bytes> handle) {}

  public record Page(List<Entry> entries, boolean isLast) {}

  private final UnaryOperator<byte[]> wire;
  private int count;
  private int xid;
  private boolean isLittleEndian;
  private int[] user = {0, 0, 0};

  public NfsClient(UnaryOperator<byte[]> wire) {
    this(wire, ThreadLocalRandom.current().nextInt());
  }

  public NfsClient(UnaryOperator<byte[]> wire, int lastXid) {
    this.wire = wire;
    count = lastXid;
  }

  /** Makes further calls as this user. */
  public NfsClient as(int uid, int gid, int... groups) {
    user = IntStream.concat(IntStream.of(uid, gid, groups.length), IntStream.of(groups))
        .toArray();
    return this;
  }

  /**
   * Sets the byte order in which it counts xids. Linux on x86 has the lowest byte first, and libnfs
   * last.
   */
  public void countLittleEndian(boolean lowestFirst) {
    isLittleEndian = lowestFirst;
  }

  public static Xdr at(Bytes directory, String name) {
    return new Xdr().data(directory).text(name);
  }

  /** Returns the record of the next call. */
  public byte[] encode(int program, int procedure, Xdr arguments) {
    Bytes credentials = Bytes.of(new Xdr().ints(0).text("test").ints(user).toArray());
    xid = isLittleEndian ? Integer.reverseBytes(++count) : ++count;
    return new Xdr()
        .ints(xid, 0, 2, program, 3, procedure, 1)
        .data(credentials)
        .ints(0, 0)
        .then(arguments)
        .toArray();
  }

  /** Calls a procedure, and reads what follows the status of success. */
  public <T> T call(int procedure, Xdr arguments, Function<ByteBuffer, T> reader) {
    return call(NFS, procedure, arguments, FAILURES.get(procedure), reader);
  }

  public Bytes mount(String path) {
    return call(MOUNT, 1, new Xdr().text(path), "", in -> {
      Bytes handle = Xdr.opaque(in);
      assertThat(IntStream.range(0, in.getInt()).map(i -> in.getInt()).toArray())
          .contains(1);
      return handle;
    });
  }

  public Stat stat(Bytes handle) {
    return call(1, new Xdr().data(handle), Stat::read);
  }

  public void set(Bytes handle, Xdr attributes) {
    change(2, new Xdr().data(handle).then(attributes).ints(0));
  }

  public Bytes lookup(Bytes directory, String name) {
    return call(3, at(directory, name), in -> skip(Xdr.opaque(in), in, "aa"));
  }

  public int access(Bytes handle, int asked) {
    return call(4, new Xdr().data(handle).ints(asked), in -> skip(in, in, "a").getInt());
  }

  public String readLink(Bytes handle) {
    return call(5, new Xdr().data(handle), in -> Xdr.opaque(skip(in, in, "a")).toUtf8());
  }

  public Bytes read(Bytes handle, long offset, int count) {
    return call(6, new Xdr().data(handle).hyper(offset).ints(count), in -> {
      Optional<Stat> stat = Stat.readOptional(in);
      int size = in.getInt();
      boolean isEnd = Xdr.bool(in);
      Bytes data = Xdr.opaque(in);
      assertThat(data.size()).isEqualTo(size);
      stat.ifPresent(file ->
          assertThat(isEnd).isEqualTo(Long.compareUnsigned(offset + size, file.size()) >= 0));
      return data;
    });
  }

  /** Writes, and has that on stable storage. */
  public void write(Bytes handle, long offset, Bytes data) {
    call(7, new Xdr().data(handle).hyper(offset).ints(data.size(), 2).data(data), in -> {
      assertThat(skip(in, in, "w").getInt()).isEqualTo(data.size());
      assertThat(in.getInt()).isEqualTo(2);
      return in.getLong();
    });
  }

  public Bytes create(Bytes directory, String name, int mode) {
    return make(8, at(directory, name).ints(1).then(Sattr.mode(mode)));
  }

  public Bytes mkdir(Bytes directory, String name, int mode) {
    return make(9, at(directory, name).then(Sattr.mode(mode)));
  }

  public Bytes symlink(Bytes directory, String name, String target) {
    return make(10, at(directory, name).then(Sattr.mode(0777)).text(target));
  }

  public Bytes mkfifo(Bytes directory, String name, int mode) {
    return make(11, at(directory, name).ints(Stat.FIFO).then(Sattr.mode(mode)));
  }

  /** Calls a procedure that makes a file of any kind, and returns its handle. */
  public Bytes make(int procedure, Xdr arguments) {
    return call(procedure, arguments, in -> {
      assertThat(Xdr.bool(in)).isTrue();
      return skip(Xdr.opaque(in), in, "aw");
    });
  }

  public void remove(Bytes directory, String name) {
    change(12, at(directory, name));
  }

  public void rmdir(Bytes directory, String name) {
    change(13, at(directory, name));
  }

  public void rename(Bytes from, String name, Bytes to, String newName) {
    change(14, at(from, name).then(at(to, newName)));
  }

  public void link(Bytes handle, Bytes directory, String name) {
    change(15, new Xdr().data(handle).then(at(directory, name)));
  }

  /** Calls a procedure whose success has the same form as its failure. */
  public void change(int procedure, Xdr arguments) {
    call(procedure, arguments, in -> skip(in, in, FAILURES.get(procedure)));
  }

  public Page page(Bytes directory, long cookie, int count, boolean plus) {
    Xdr arguments = new Xdr().data(directory).hyper(cookie).hyper(0).ints(count);
    return call(plus ? 17 : 16, plus ? arguments.ints(count) : arguments, in -> {
      assertThat(in.remaining()).isLessThanOrEqualTo(count);
      skip(in, in, "a").getLong();
      List<Entry> entries = new ArrayList<>();
      while (Xdr.bool(in)) {
        long id = in.getLong();
        entries.add(new Entry(
            Xdr.opaque(in).toUtf8(),
            id,
            in.getLong(),
            plus ? Stat.readOptional(in) : Optional.empty(),
            plus && Xdr.bool(in) ? Optional.of(Xdr.opaque(in)) : Optional.empty()));
      }
      return new Page(entries, Xdr.bool(in));
    });
  }

  /**
   * Lists a directory but for "." and "..", in pages of a size, and gives each entry before it asks
   * for more.
   */
  public void list(Bytes directory, int count, boolean plus, Consumer<Entry> reader) {
    Page page = page(directory, 0, count, plus);
    while (true) {
      page.entries().stream().filter(entry -> !entry.name().matches("\\.\\.?")).forEach(reader);
      if (page.isLast()) {
        return;
      }
      page = page(directory, page.entries().get(page.entries().size() - 1).cookie(), count, plus);
    }
  }

  public List<String> names(Bytes directory) {
    List<String> names = new ArrayList<>();
    list(directory, 1024, false, entry -> names.add(entry.name()));
    return names.stream().sorted().toList();
  }

  /** Returns the bytes and the inodes that FSSTAT shows as used. */
  public List<Long> usage(Bytes handle) {
    return call(18, new Xdr().data(handle), in -> {
      skip(in, in, "a");
      long[] sizes = IntStream.range(0, 6).mapToLong(i -> in.getLong()).toArray();
      in.getInt();
      return List.of(sizes[0] - sizes[1], sizes[3] - sizes[4]);
    });
  }

  private <T> T call(
      int program, int procedure, Xdr arguments, String failure, Function<ByteBuffer, T> reader) {
    ByteBuffer in = ByteBuffer.wrap(wire.apply(encode(program, procedure, arguments)));
    assertThat(IntStream.range(0, 6).map(i -> in.getInt()).toArray())
        .as("an accepted reply")
        .isEqualTo(new int[] {xid, 1, 0, 0, 0, 0});
    int status = in.getInt();
    T result = status == 0 ? reader.apply(in) : skip(null, in, failure);
    assertThat(in.remaining()).as("bytes left over").isZero();
    if (status != 0) {
      throw new NfsError(status);
    }
    return result;
  }

  /** Passes over attributes, and returns the first argument. */
  private static <T> T skip(T result, ByteBuffer in, String forms) {
    for (int i = 0; i < forms.length(); i++) {
      if (forms.charAt(i) == 'w' && Xdr.bool(in)) {
        in.position(in.position() + 24);
      }
      Stat.readOptional(in).ifPresent(stat -> assertThat(stat.type()).isBetween(1, 7));
    }
    return result;
  }
}
