package dev.tagma.internal.fs;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.files.FileKind;
import dev.tagma.internal.files.FileNode;
import dev.tagma.internal.nfs.testing.Sattr;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class StateNodeTest extends FsTestBase {
  @Test
  void aCopyHasTheHolesAndNothingThatWasCutOff() throws IOException {
    Bytes file = fileOfBlocks("file", 2_000);
    nfs.write(file, 0, Bytes.utf8("head"));
    nfs.set(file, Sattr.size(Blocks.BLOCK_BYTES + 3));
    assertThat(content(node("file")))
        .isEqualTo("head" + "\0".repeat(Blocks.BLOCK_BYTES - 4) + "x\0\0");
    nfs.set(file, Sattr.size(2));
    assertThat(content(node("file"))).isEqualTo("he");
  }

  @Test
  void namesLinksAndModesAreAsTheyWereMade() throws IOException {
    nfs.link(nfs.create(root, "b", 0640), root, "a");
    nfs.symlink(root, "c", "../target");
    nfs.create(nfs.mkdir(root, "d", 0711), "inner", 0644);
    assertThat(StateNode.root(server.tx).names())
        .map(Bytes::toUtf8)
        .containsExactly("a", "b", "c", "d");
    assertThat(node("a").identity()).isEqualTo(node("b").identity()).isNotEqualTo(Bytes.EMPTY);
    assertThat(node("a").facts().mode()).isEqualTo(0640);
    assertThat(node("c").facts().kind()).isEqualTo(FileKind.SYMLINK);
    assertThat(content(node("c"))).isEqualTo("../target");
    assertThat(node("d").names()).map(Bytes::toUtf8).containsExactly("inner");
    assertThat(node("d").child(X)).isEmpty();
  }

  @Test
  void everyChangeOfContentChangesTheVersionAlsoWhileTheClockStands() {
    Bytes file = nfs.create(root, "file", 0644);
    List<Bytes> versions = new ArrayList<>();
    for (Runnable change : List.<Runnable>of(
        () -> nfs.write(file, 0, X),
        () -> nfs.write(file, 0, Bytes.utf8("y")),
        () -> nfs.set(file, Sattr.size(0)),
        () -> {
          nfs.remove(root, "file");
          nfs.create(root, "file", 0644);
        })) {
      change.run();
      versions.add(node("file").version());
    }
    assertThat(versions).doesNotHaveDuplicates().doesNotContain(Bytes.EMPTY);
  }

  private FileNode node(String name) {
    try {
      return StateNode.root(server.tx).child(Bytes.utf8(name)).orElseThrow();
    } catch (FileNode.Unreadable e) {
      throw new AssertionError(e);
    }
  }

  private static String content(FileNode node) throws IOException {
    StringBuilder text = new StringBuilder();
    node.copyTo(new FileNode.Sink() {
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
