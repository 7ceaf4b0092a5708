package dev.tagma.internal.archive.tree;

import dev.tagma.Bytes;
import dev.tagma.internal.files.FileAttributes;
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
 * An in-memory file or directory to take snapshots of.
 *
 * @param bytes the content, or null for a file that cannot be read
 * @param versionOrLevels a file's version, or a directory's levels below its mount point in
 *     decimal. It is empty if there is none
 */
@SuppressWarnings("ArrayRecordComponent") // Nodes are never compared.
record FakeFileNode(
    FileKind kind, byte[] bytes, String versionOrLevels, List<Map.Entry<String, FileNode>> children)
    implements FileNode {
  static FileNode file(byte[] bytes, String version) {
    return new FakeFileNode(FileKind.FILE, bytes, version, List.of());
  }

  static FileNode directory(Map<String, FileNode> children) {
    return new FakeFileNode(
        FileKind.DIRECTORY, null, "", List.copyOf(new TreeMap<>(children).entrySet()));
  }

  /** Returns a directory that is {@code levels} levels below a mount point. */
  static FileNode directory(int levels, Map<String, FileNode> children) {
    return new FakeFileNode(
        FileKind.DIRECTORY, null, "" + levels, List.copyOf(new TreeMap<>(children).entrySet()));
  }

  @Override
  public OptionalInt levelsBelowMount() {
    return kind == FileKind.DIRECTORY && !versionOrLevels.isEmpty()
        ? OptionalInt.of(Integer.parseInt(versionOrLevels))
        : OptionalInt.empty();
  }

  @Override
  public FileAttributes attributes() {
    return new FileAttributes(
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
  public Bytes hardLinkId() {
    return Bytes.EMPTY;
  }

  @Override
  public Bytes contentVersion() {
    return Bytes.utf8(versionOrLevels);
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
  public void copyTo(ContentSink sink) throws IOException {
    if (bytes == null) {
      throw new UnreadableFileException("a bad sector");
    }
    sink.write(bytes, bytes.length);
  }
}
