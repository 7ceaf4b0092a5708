package dev.tagma.internal.fs;

import static dev.tagma.internal.nfs.testing.NfsCallFailedException.assertFails;
import static dev.tagma.internal.nfs.testing.NfsClient.at;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.internal.nfs.testing.Sattr;
import dev.tagma.internal.nfs.testing.Stat;
import dev.tagma.internal.nfs.testing.Xdr;
import java.nio.ByteBuffer;
import java.util.List;
import org.junit.jupiter.api.Test;

/**
 * Tests what the comparison with a local directory in {@code LocalDirectoryTest} cannot:
 * timestamps, and the server's own permission checks, which a real client would make before it
 * sends a call.
 */
class AttributesTest extends FsTestBase {
  private static final int ALL_RIGHTS = 0x3f;

  @Test
  void anyUserMayCreateInANewRootButNotRemoveAnotherUsersFile() {
    Stat made = nfs.stat(nfs.as(1000, 100).create(root, "f", 0640));
    assertThat(List.of(made.uid(), made.gid(), made.mode())).containsExactly(1000, 100, 0640);
    assertFails("EPERM", () -> nfs.as(1001, 100).remove(root, "f"));
  }

  @Test
  void timestampsFollowTheAgreedTimeAndAdvanceWithEveryChange() {
    long now = server.tx.now.get() * 1_000_000;
    Bytes file = nfs.create(root, "f", 0644);
    assertThat(List.of(
            nfs.stat(file).atime(), nfs.stat(file).mtime(), nfs.stat(root).mtime()))
        .containsOnly(now);

    nfs.write(file, 0, X);
    assertThat(nfs.stat(file).mtime()).isEqualTo(now + 1);

    server.tx.now.addAndGet(1_000);
    nfs.setAttributes(file, Sattr.mode(0600));
    assertThat(nfs.stat(file))
        .extracting(Stat::atime, Stat::mtime, Stat::ctime)
        .containsExactly(now, now + 1, now + 1_000_000_000);
    assertFails("EINVAL", () -> nfs.setAttributes(file, Sattr.times(1, 1_000_000_000)));
  }

  @Test
  void setattrReturnsTheAttributesFromBeforeTheChange() {
    Bytes file = nfs.create(root, "f", 0644);
    nfs.write(file, 0, X);
    long seconds = server.tx.now.get() / 1_000;
    Xdr before = new Xdr().ints(1).hyper(1).ints((int) seconds, 1, (int) seconds, 1);

    assertThat(nfs.call(
            2, new Xdr().data(file).then(Sattr.size(5)).ints(0), AttributesTest::remainingBytes))
        .startsWith(before.toArray());
  }

  @Test
  void aGuardedSetattrFailsOnceTheCtimeHasChanged() {
    Bytes file = nfs.create(root, "f", 0644);
    Xdr guarded =
        new Xdr().data(file).then(Sattr.mode(0600)).ints(1, (int) (server.tx.now.get() / 1_000), 0);
    nfs.callAndSkipResult(2, guarded);
    assertFails("NOT_SYNC", () -> nfs.callAndSkipResult(2, guarded));
  }

  @Test
  void noQueryReadsTheAgreedTimeOrWrites() {
    Bytes file = createFileWithBlocks("f", 1);
    Bytes link = nfs.symlink(root, "s", "f");
    server.tx.timeReads.set(0);
    server.tx.role = Caller.Role.READ_ONLY;

    assertThat(nfs.read(nfs.lookup(nfs.mount("/"), nfs.readLink(link)), 0, 9)).isEqualTo(X);
    assertThat(nfs.readPage(root, 0, 4096, true).entries()).hasSize(4);
    assertThat(nfs.access(file, ALL_RIGHTS)).as("a read-only client's rights").isEqualTo(1);
    assertThat(nfs.usage(root)).containsExactly(2L, 3L);
    assertThat(nfs.call(19, new Xdr().data(root), AttributesTest::remainingBytes))
        .hasSize(88 + 48);
    assertThat(nfs.call(20, new Xdr().data(root), AttributesTest::remainingBytes))
        .endsWith(new Xdr().ints(65_000, 255, 1, 1, 0, 1).toArray());
    assertThat(nfs.call(21, new Xdr().data(file).hyper(0).ints(0), AttributesTest::remainingBytes))
        .hasSize(28 + 88 + 8);
    assertThat(server.tx.timeReads).hasValue(0);
  }

  @Test
  void theServerChecksPermissionsButAlwaysLetsTheOwnerReadAndWrite() {
    Bytes file = nfs.as(1, 1).create(root, "f", 0);
    nfs.write(file, 0, X);
    assertThat(nfs.read(file, 0, 1)).isEqualTo(X);
    assertThat(nfs.access(file, ALL_RIGHTS)).isZero();
    assertFails("EACCES", () -> nfs.make(8, at(root, "f").ints(0).then(Sattr.size(0))));

    nfs.as(2, 1);
    assertFails("EACCES", () -> nfs.write(file, 0, X));
    assertFails("EACCES", () -> nfs.read(file, 0, 1));
    assertFails("EACCES", () -> nfs.setAttributes(file, Sattr.size(0)));

    nfs.as(1, 1).setAttributes(file, Sattr.mode(0001));
    assertThat(nfs.as(2, 2).read(file, 0, 1)).as("a program").isEqualTo(X);
  }

  @Test
  void onlyRootCreatesADeviceOrAFileForAnotherOwner() {
    Xdr device =
        at(root, "null").ints(Stat.CHARACTER_DEVICE).then(Sattr.mode(0666)).ints(1, 3);
    assertFails("EPERM", () -> nfs.as(1, 1).make(11, device));
    assertThat(nfs.stat(nfs.make(9, at(root, "d").then(Sattr.owner(0, 0)))))
        .extracting(Stat::uid, Stat::gid)
        .containsOnly(1);

    assertThat(nfs.stat(nfs.as(0, 0).make(11, device)).device()).isEqualTo((1L << 32) + 3);
    assertThat(nfs.stat(nfs.make(9, at(root, "e").then(Sattr.owner(2, 2)))))
        .extracting(Stat::uid, Stat::gid)
        .containsOnly(2);
    assertFails("BADTYPE", () -> nfs.make(11, at(root, "f").ints(Stat.FILE)));
  }

  private static byte[] remainingBytes(ByteBuffer in) {
    byte[] remainingBytes = new byte[in.remaining()];
    in.get(remainingBytes);
    return remainingBytes;
  }
}
