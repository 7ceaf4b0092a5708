package dev.tagma.internal.fs;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.files.FileKind;
import dev.tagma.internal.files.FileNode;
import dev.tagma.internal.fs.store.FileBlocks;
import dev.tagma.internal.nfs.testing.Sattr;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

/**
 * Tests reading files directly from the file system's state, as the archive does for a snapshot.
 */
class StateFileNodeTest extends FsTestBase {
  @Test
  void aCopyKeepsHolesAndOmitsTruncatedData() throws IOException {
    Bytes file = createFileWithBlocks("file", 2_000);
    nfs.write(file, 0, Bytes.utf8("head"));
    nfs.setAttributes(file, Sattr.size(FileBlocks.BLOCK_BYTES + 3));
    assertThat(content(node("file")))
        .isEqualTo("head" + "\0".repeat(FileBlocks.BLOCK_BYTES - 4) + "x\0\0");
    nfs.setAttributes(file, Sattr.size(2));
    assertThat(content(node("file"))).isEqualTo("he");
  }

  @Test
  void namesLinksAndModesAreReadAsTheyWereCreated() throws IOException {
    nfs.link(nfs.create(root, "b", 0640), root, "a");
    nfs.symlink(root, "c", "../target");
    nfs.create(nfs.mkdir(root, "d", 0711), "inner", 0644);
    assertThat(StateFileNode.root(server.tx).names())
        .map(Bytes::toUtf8)
        .containsExactly("a", "b", "c", "d");
    assertThat(node("a").hardLinkId()).isEqualTo(node("b").hardLinkId()).isNotEqualTo(Bytes.EMPTY);
    assertThat(node("a").attributes().mode()).isEqualTo(0640);
    assertThat(node("c").attributes().kind()).isEqualTo(FileKind.SYMLINK);
    assertThat(content(node("c"))).isEqualTo("../target");
    assertThat(node("d").names()).map(Bytes::toUtf8).containsExactly("inner");
    assertThat(node("d").child(X)).isEmpty();
  }

  @Test
  void everyChangeOfContentChangesTheVersionEvenIfTheTimeStandsStill() {
    Bytes file = nfs.create(root, "file", 0644);
    List<Bytes> versions = new ArrayList<>();
    for (Runnable change : List.<Runnable>of(
        () -> nfs.write(file, 0, X),
        () -> nfs.write(file, 0, Bytes.utf8("y")),
        () -> nfs.setAttributes(file, Sattr.size(0)),
        () -> {
          nfs.remove(root, "file");
          nfs.create(root, "file", 0644);
        })) {
      change.run();
      versions.add(node("file").contentVersion());
    }
    assertThat(versions).doesNotHaveDuplicates().doesNotContain(Bytes.EMPTY);
  }

  private FileNode node(String name) {
    try {
      return StateFileNode.root(server.tx).child(Bytes.utf8(name)).orElseThrow();
    } catch (FileNode.UnreadableFileException e) {
      throw new AssertionError(e);
    }
  }

  private static String content(FileNode node) throws IOException {
    StringBuilder text = new StringBuilder();
    node.copyTo(new FileNode.ContentSink() {
      @Override
      public void write(byte[] bytes, int length) {
        text.append(new String(bytes, 0, length, UTF_8));
      }

      @Override
      public void skip(long length) {
        text.append("\0".repeat((int) length));
      }
    });
    return text.toString();
  }
}
