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
 * An NFS version 3 client for tests. It has no cache, makes one call at a time, and checks that
 * every reply has the form that RFC 1813 specifies.
 */
public final class NfsClient {
  public static final int NFS = 100_003;
  public static final int MOUNT = 100_005;

  /**
   * For each procedure number, the fields that follow the status in a failure result: 'a' stands
   * for a {@code post_op_attr}, and 'w' for a {@code wcc_data}.
   */
  private static final List<String> FAILURE_FORMS = List.of(
      "", "", "w", "a", "a", "a", "a", "w", "w", "w", "w", "w", "w", "w", "ww", "aw", "a", "a", "a",
      "a", "a", "w");

  /** One entry of a listing. Only READDIRPLUS returns its attributes and its handle. */
  public record ListingEntry(
      String name, long id, long cookie, Optional<Stat> stat, Optional<Bytes> handle) {}

  /** The result of one READDIR or READDIRPLUS call. */
  public record Page(List<ListingEntry> entries, boolean isLast) {}

  private final UnaryOperator<byte[]> transport;
  private int xidCounter;
  private int xid;
  private boolean isLittleEndian;
  private int[] user = {0, 0, 0};

  public NfsClient(UnaryOperator<byte[]> transport) {
    this(transport, ThreadLocalRandom.current().nextInt());
  }

  public NfsClient(UnaryOperator<byte[]> transport, int lastXid) {
    this.transport = transport;
    xidCounter = lastXid;
  }

  /** Makes all further calls as the given user, and returns this client. */
  public NfsClient as(int uid, int gid, int... groups) {
    user = IntStream.concat(IntStream.of(uid, gid, groups.length), IntStream.of(groups))
        .toArray();
    return this;
  }

  /**
   * Sets the byte order in which this client increments its xids. Linux on x86 counts in
   * little-endian order, and libnfs in big-endian order.
   */
  public void setLittleEndianXids(boolean littleEndian) {
    isLittleEndian = littleEndian;
  }

  /** Encodes a directory's handle and a name as {@code diropargs3}. */
  public static Xdr at(Bytes directory, String name) {
    return new Xdr().data(directory).text(name);
  }

  /** Returns the RPC record of a call with the next xid, without sending it. */
  public byte[] encode(int program, int procedure, Xdr arguments) {
    Bytes credentials = Bytes.of(new Xdr().ints(0).text("test").ints(user).toArray());
    xid = isLittleEndian ? Integer.reverseBytes(++xidCounter) : ++xidCounter;
    return new Xdr()
        .ints(xid, 0, 2, program, 3, procedure, 1)
        .data(credentials)
        .ints(0, 0)
        .then(arguments)
        .toArray();
  }

  /**
   * Calls an NFS procedure by its number, and returns what {@code reader} decodes from the result
   * after the status.
   *
   * @throws NfsCallFailedException if the status is not NFS3_OK
   */
  public <T> T call(int procedure, Xdr arguments, Function<ByteBuffer, T> reader) {
    return call(NFS, procedure, arguments, FAILURE_FORMS.get(procedure), reader);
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

  public void setAttributes(Bytes handle, Xdr attributes) {
    callAndSkipResult(2, new Xdr().data(handle).then(attributes).ints(0));
  }

  public Bytes lookup(Bytes directory, String name) {
    return call(3, at(directory, name), in -> skipAttributes(Xdr.opaque(in), in, "aa"));
  }

  public int access(Bytes handle, int asked) {
    return call(
        4, new Xdr().data(handle).ints(asked), in -> skipAttributes(in, in, "a").getInt());
  }

  public String readLink(Bytes handle) {
    return call(
        5, new Xdr().data(handle), in -> Xdr.opaque(skipAttributes(in, in, "a")).toUtf8());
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

  /**
   * Writes with FILE_SYNC, and checks that the server reports all the data as written and stable.
   */
  public void write(Bytes handle, long offset, Bytes data) {
    call(7, new Xdr().data(handle).hyper(offset).ints(data.size(), 2).data(data), in -> {
      assertThat(skipAttributes(in, in, "w").getInt()).isEqualTo(data.size());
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

  /**
   * Calls CREATE, MKDIR, SYMLINK or MKNOD by its procedure number, and returns the new file's
   * handle.
   */
  public Bytes make(int procedure, Xdr arguments) {
    return call(procedure, arguments, in -> {
      assertThat(Xdr.bool(in)).isTrue();
      return skipAttributes(Xdr.opaque(in), in, "aw");
    });
  }

  public void remove(Bytes directory, String name) {
    callAndSkipResult(12, at(directory, name));
  }

  public void rmdir(Bytes directory, String name) {
    callAndSkipResult(13, at(directory, name));
  }

  public void rename(Bytes from, String name, Bytes to, String newName) {
    callAndSkipResult(14, at(from, name).then(at(to, newName)));
  }

  public void link(Bytes handle, Bytes directory, String name) {
    callAndSkipResult(15, new Xdr().data(handle).then(at(directory, name)));
  }

  /**
   * Calls a procedure whose result has the same fields on success as on failure: SETATTR, REMOVE,
   * RMDIR, RENAME or LINK.
   */
  public void callAndSkipResult(int procedure, Xdr arguments) {
    call(procedure, arguments, in -> skipAttributes(in, in, FAILURE_FORMS.get(procedure)));
  }

  /**
   * Calls READDIR, or READDIRPLUS if {@code plus} is true, for at most {@code count} bytes of the
   * entries that follow a cookie.
   */
  public Page readPage(Bytes directory, long cookie, int count, boolean plus) {
    Xdr arguments = new Xdr().data(directory).hyper(cookie).hyper(0).ints(count);
    return call(plus ? 17 : 16, plus ? arguments.ints(count) : arguments, in -> {
      assertThat(in.remaining()).isLessThanOrEqualTo(count);
      skipAttributes(in, in, "a").getLong();
      List<ListingEntry> entries = new ArrayList<>();
      while (Xdr.bool(in)) {
        long id = in.getLong();
        entries.add(new ListingEntry(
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
   * Lists a whole directory, except for "." and "..", in pages of at most {@code count} bytes. All
   * entries of a page are passed to {@code reader} before the next page is requested.
   */
  public void list(Bytes directory, int count, boolean plus, Consumer<ListingEntry> reader) {
    Page page = readPage(directory, 0, count, plus);
    while (true) {
      page.entries().stream().filter(entry -> !entry.name().matches("\\.\\.?")).forEach(reader);
      if (page.isLast()) {
        return;
      }
      page =
          readPage(directory, page.entries().get(page.entries().size() - 1).cookie(), count, plus);
    }
  }

  public List<String> names(Bytes directory) {
    List<String> names = new ArrayList<>();
    list(directory, 1024, false, entry -> names.add(entry.name()));
    return names.stream().sorted().toList();
  }

  /** Returns two numbers from FSSTAT: the bytes in use, and the inodes in use. */
  public List<Long> usage(Bytes handle) {
    return call(18, new Xdr().data(handle), in -> {
      skipAttributes(in, in, "a");
      long[] sizes = IntStream.range(0, 6).mapToLong(i -> in.getLong()).toArray();
      in.getInt();
      return List.of(sizes[0] - sizes[1], sizes[3] - sizes[4]);
    });
  }

  private <T> T call(
      int program, int procedure, Xdr arguments, String failure, Function<ByteBuffer, T> reader) {
    ByteBuffer in = ByteBuffer.wrap(transport.apply(encode(program, procedure, arguments)));
    assertThat(IntStream.range(0, 6).map(i -> in.getInt()).toArray())
        .as("an accepted reply")
        .isEqualTo(new int[] {xid, 1, 0, 0, 0, 0});
    int status = in.getInt();
    T result = status == 0 ? reader.apply(in) : skipAttributes(null, in, failure);
    assertThat(in.remaining()).as("bytes left over").isZero();
    if (status != 0) {
      throw new NfsCallFailedException(status);
    }
    return result;
  }

  /**
   * Skips attributes in a reply, and returns {@code result} unchanged.
   *
   * @param forms one letter for each field to skip: 'a' for a {@code post_op_attr}, and 'w' for a
   *     {@code wcc_data}
   */
  private static <T> T skipAttributes(T result, ByteBuffer in, String forms) {
    for (int i = 0; i < forms.length(); i++) {
      if (forms.charAt(i) == 'w' && Xdr.bool(in)) {
        in.position(in.position() + 24);
      }
      Stat.readOptional(in).ifPresent(stat -> assertThat(stat.type()).isBetween(1, 7));
    }
    return result;
  }
}
