package dev.tagma.internal.archive.tree;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.owner.BlobRef;
import dev.tagma.internal.archive.owner.SnapshotRecord;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.files.FileAttributes;
import dev.tagma.internal.files.FileKind;
import java.io.IOException;
import java.time.Instant;
import java.util.List;
import java.util.stream.IntStream;

/**
 * One entry of a directory in a snapshot.
 *
 * @param content a file's bytes, a symbolic link's target, or a directory's entries sorted by name
 * @param identity a value that all hard links to one file share, or empty if the file has only one
 *     name
 * @param version a value that stays equal while the file is unchanged, or empty if that cannot be
 *     told. A directory has its {@link SourceCheck#mountMarker} here instead
 */
public record SnapshotEntry(
    Bytes name, FileAttributes facts, BlobRef content, Bytes identity, Bytes version)
    implements Encodable {
  static final int MAX_NAME_BYTES = 255;
  /** An upper bound on the size of an encoded entry. */
  static final int MAX_ENCODED_BYTES = 1024;

  static final int MAX_TARGET_BYTES = 4095;
  static final int MAX_DEPTH = 1000;

  /** The limit on the length of {@code identity} and of {@code version}. */
  private static final int MAX_TOKEN_BYTES = 64;

  /**
   * The kinds of file. A kind's index in this list is its stored code, so the order must not
   * change.
   */
  private static final List<FileKind> KINDS = List.of(
      FileKind.FILE,
      FileKind.DIRECTORY,
      FileKind.BLOCK_DEVICE,
      FileKind.CHARACTER_DEVICE,
      FileKind.SYMLINK,
      FileKind.SOCKET,
      FileKind.FIFO);

  static SnapshotEntry read(Decoder in) {
    Bytes name = in.bytes(MAX_NAME_BYTES);
    int type = in.tag();
    MalformedException.require(type < KINDS.size(), "a file's kind is unknown");
    FileAttributes facts = new FileAttributes(
        KINDS.get(type),
        in.upTo(07777),
        readUserOrGroupId(in),
        readUserOrGroupId(in),
        readTime(in),
        in.fixed64());
    return new SnapshotEntry(
        name, facts, BlobRef.read(in), in.bytes(MAX_TOKEN_BYTES), in.bytes(MAX_TOKEN_BYTES));
  }

  static SnapshotEntry rootOf(SnapshotRecord record) throws IOException {
    try {
      SnapshotEntry root = Decoder.decode(record.root(), SnapshotEntry::read);
      MalformedException.require(root.is(FileKind.DIRECTORY), "its top is no directory");
      return root;
    } catch (MalformedException e) {
      throw SnapshotRecord.malformedSnapshot(String.valueOf(e.getMessage()));
    }
  }

  private static int readUserOrGroupId(Decoder in) {
    long id = in.fixed64();
    MalformedException.require(id == (int) id, "a user's or a group's id is out of range");
    return (int) id;
  }

  boolean is(FileKind kind) {
    return facts.kind() == kind;
  }

  /**
   * Returns whether the name can only refer to a child of its directory: it is not empty, "." or
   * "..", and has no slash or NUL.
   */
  boolean hasSafeName() {
    return !List.of("", ".", "..").contains(name.toUtf8())
        && IntStream.range(0, name.size())
            .noneMatch(i -> name.byteAt(i) == '/' || name.byteAt(i) == 0);
  }

  @Override
  public void writeTo(Encoder out) {
    out.bytes(name)
        .tag(KINDS.indexOf(facts.kind()))
        .number(facts.mode())
        .fixed64(facts.uid())
        .fixed64(facts.gid());
    Instant modified = facts.modified();
    out.fixed64(modified.getEpochSecond()).number(modified.getNano()).fixed64(facts.device());
    out.value(content).bytes(identity).bytes(version);
  }

  private static Instant readTime(Decoder in) {
    long seconds = in.fixed64();
    MalformedException.require(
        Instant.MIN.getEpochSecond() <= seconds && seconds <= Instant.MAX.getEpochSecond(),
        "a time is impossible");
    return Instant.ofEpochSecond(seconds, in.upTo(999_999_999));
  }
}
