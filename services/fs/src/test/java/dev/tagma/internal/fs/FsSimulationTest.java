package dev.tagma.internal.fs;

import static dev.tagma.internal.nfs.testing.NfsClient.at;

import dev.tagma.Bytes;
import dev.tagma.internal.fs.store.CallId;
import dev.tagma.internal.fs.store.UnixUser;
import dev.tagma.internal.nfs.testing.Sattr;
import dev.tagma.internal.nfs.testing.Xdr;
import dev.tagma.internal.xdr.ByteSlice;
import dev.tagma.sim.Simulator;
import java.util.Optional;
import java.util.random.RandomGenerator;
import org.junit.jupiter.api.Test;

/** Runs the file system service in the simulator, with faults. */
class FsSimulationTest extends FsTestBase {
  /**
   * The commands work only on the root directory's entries, because the root's handle is the only
   * handle that is known before the simulation runs.
   */
  @Test
  void replicasAgreeAndStayConsistentThroughFaults() {
    Simulator.of(FsService::new)
        .commands(random -> command(
            random,
            NfsProcedure.CREATE,
            randomNameInRoot(random).ints(0).then(Sattr.size(random.nextInt(9)))))
        .commands(random ->
            command(random, NfsProcedure.MKDIR, randomNameInRoot(random).then(Sattr.mode(0755))))
        .commands(random -> command(
            random,
            NfsProcedure.SYMLINK,
            randomNameInRoot(random).then(Sattr.mode(0)).text("target")))
        .commands(random -> command(
            random, NfsProcedure.RENAME, randomNameInRoot(random).then(randomNameInRoot(random))))
        .commands(random -> command(
            random,
            random.nextBoolean() ? NfsProcedure.REMOVE : NfsProcedure.RMDIR,
            randomNameInRoot(random)))
        .queries(random -> request(
            NfsProcedure.READDIRPLUS,
            Optional.empty(),
            new Xdr().data(root).ints(0, 0, 0, 0, 4096, 4096)))
        .invariant(Fsck::check)
        .run(1, 3);
  }

  private Xdr randomNameInRoot(RandomGenerator random) {
    return at(root, "name " + random.nextInt(5));
  }

  private static Bytes command(RandomGenerator random, NfsProcedure procedure, Xdr arguments) {
    byte[] digest = new byte[CallId.DIGEST_BYTES];
    random.nextBytes(digest);
    return request(
        procedure, Optional.of(new CallId(random.nextInt(), Bytes.of(digest), false)), arguments);
  }

  private static Bytes request(NfsProcedure procedure, Optional<CallId> id, Xdr arguments) {
    return new FsRequest(
            procedure, UnixUser.NOBODY, id, ByteSlice.of(Bytes.of(arguments.toArray())))
        .encode();
  }
}
