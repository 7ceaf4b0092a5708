package dev.tagma.internal.archive.tree;

import dev.tagma.Bytes;
import dev.tagma.internal.files.FileFacts;
import dev.tagma.internal.files.FileKind;
import dev.tagma.internal.files.FileNode;
import java.io.IOException;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.TreeMap;

/**
 * A file that is made up.
 *
 * @param bytes null if it cannot be read
 */
@SuppressWarnings("ArrayRecordComponent") // None is compared.
record FakeNode(
    FileKind kind, byte[] bytes, String changes, List<Map.Entry<String, FileNode>> children)
    implements FileNode {
  static FileNode file(byte[] bytes, String version) {
    return new FakeNode(FileKind.FILE, bytes, version, List.of());
  }

  static FileNode directory(Map<String, FileNode> children) {
    return new FakeNode(
        FileKind.DIRECTORY, null, "", List.copyOf(new TreeMap<>(children).entrySet()));
  }

  /** Returns a directory that is so many levels below a mount point. */
  static FileNode directory(int levels, Map<String, FileNode> children) {
    return new FakeNode(
        FileKind.DIRECTORY, null, "" + levels, List.copyOf(new TreeMap<>(children).entrySet()));
  }

  @Override
  public OptionalInt levelsBelowMount() {
    return kind == FileKind.DIRECTORY && !changes.isEmpty()
        ? OptionalInt.of(Integer.parseInt(changes))
        : OptionalInt.empty();
  }

  @Override
  public FileFacts facts() {
    return new FileFacts(
        kind,
        kind == FileKind.DIRECTORY ? 0755 : 0644,
        0,
        0,
        Instant.ofEpochSecond(1_000_000_000),
        0);
  }

  @Override
  public long size() {
    return 0;
  }

  @Override
  public Bytes identity() {
    return Bytes.EMPTY;
  }

  @Override
  public Bytes version() {
    return Bytes.utf8(changes);
  }

  @Override
  public List<Bytes> names() {
    return children.stream().map(child -> Bytes.utf8(child.getKey())).toList();
  }

  @Override
  public Optional<FileNode> child(Bytes name) {
    String wanted = name.toUtf8();
    return children.stream()
        .filter(child -> child.getKey().equals(wanted))
        .map(Map.Entry::getValue)
        .findFirst();
  }

  @Override
  public void copyTo(Sink sink) throws IOException {
    if (bytes == null) {
      throw new Unreadable("a bad sector");
    }
    sink.write(bytes, bytes.length);
  }
}
