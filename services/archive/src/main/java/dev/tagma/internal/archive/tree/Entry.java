package dev.tagma.internal.archive.tree;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.owner.Ref;
import dev.tagma.internal.archive.owner.SnapshotRecord;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.files.FileFacts;
import dev.tagma.internal.files.FileKind;
import java.io.IOException;
import java.time.Instant;
import java.util.List;
import java.util.stream.IntStream;

/**
 * A name in a snapshot's directory.
 *
 * @param content a file's bytes, a link's target, or a directory's entries in the order of their
 *     names
 * @param identity the same for all the names of one file, and empty if it has only this one
 * @param version the same as long as the file is unchanged, or empty if that cannot be told. For a
 *     directory, see {@link SourceCheck#mountOf}
 */
public record Entry(Bytes name, FileFacts facts, Ref content, Bytes identity, Bytes version)
    implements Encodable {
  static final int MAX_NAME_BYTES = 255;
  static final int MAX_BYTES = 1024;
  static final int MAX_TARGET_BYTES = 4095;
  static final int MAX_DEPTH = 1000;

  private static final int MAX_TOKEN_BYTES = 64;

  /** By their stored codes. */
  private static final List<FileKind> KINDS = List.of(
      FileKind.FILE,
      FileKind.DIRECTORY,
      FileKind.BLOCK_DEVICE,
      FileKind.CHARACTER_DEVICE,
      FileKind.SYMLINK,
      FileKind.SOCKET,
      FileKind.FIFO);

  static Entry read(Decoder in) {
    Bytes name = in.bytes(MAX_NAME_BYTES);
    int type = in.tag();
    MalformedException.require(type < KINDS.size(), "a file's kind is unknown");
    FileFacts facts =
        new FileFacts(KINDS.get(type), in.upTo(07777), id(in), id(in), time(in), in.fixed64());
    return new Entry(
        name, facts, Ref.read(in), in.bytes(MAX_TOKEN_BYTES), in.bytes(MAX_TOKEN_BYTES));
  }

  static Entry rootOf(SnapshotRecord record) throws IOException {
    try {
      Entry root = Decoder.decode(record.root(), Entry::read);
      MalformedException.require(root.is(FileKind.DIRECTORY), "its top is no directory");
      return root;
    } catch (MalformedException e) {
      throw SnapshotRecord.forged(String.valueOf(e.getMessage()));
    }
  }

  private static int id(Decoder in) {
    long id = in.fixed64();
    MalformedException.require(id == (int) id, "a user's or a group's id is out of range");
    return (int) id;
  }

  boolean is(FileKind kind) {
    return facts.kind() == kind;
  }

  /** Returns whether its name stands for something inside its directory, and nothing else. */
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

  private static Instant time(Decoder in) {
    long seconds = in.fixed64();
    MalformedException.require(
        Instant.MIN.getEpochSecond() <= seconds && seconds <= Instant.MAX.getEpochSecond(),
        "a time is impossible");
    return Instant.ofEpochSecond(seconds, in.upTo(999_999_999));
  }
}
