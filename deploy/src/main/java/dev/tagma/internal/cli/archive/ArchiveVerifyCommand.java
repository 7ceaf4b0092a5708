package dev.tagma.internal.cli.archive;

import dev.tagma.internal.archive.ProofOfMisbehaviour;
import dev.tagma.internal.cli.output.ExitStatus;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.error.ConfigException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;

/**
 * The {@code tagma archive verify} command, which lets anyone check a proof of a provider's
 * misbehaviour.
 */
@Command(
    name = "verify",
    description =
        "Checks a proof of a provider's misbehaviour. It needs no key. Exits with 1 if it proves nothing.")
final class ArchiveVerifyCommand implements Callable<Integer> {
  @Parameters(paramLabel = "PROOF", description = "A file that an audit has written.")
  private Path file = Path.of("");

  @Override
  public Integer call() throws IOException {
    ConfigException.require(Files.isRegularFile(file), file + " is not a file");
    try (InputStream in = Files.newInputStream(file)) {
      ProofOfMisbehaviour proof =
          Decoder.decode(in.readNBytes(ProofOfMisbehaviour.MAX_BYTES), ProofOfMisbehaviour::read);
      String verdict = proof
          .provenMisbehaviour()
          .orElseThrow(
              () -> new MalformedException("its signatures or its hashes do not bear it out"));
      System.out.println("The provider whose signing-key is "
          + HexFormat.of().formatHex(proof.providerKey().toByteArray()) + " " + verdict + ".");
      return 0;
    } catch (MalformedException e) {
      System.err.println("tagma: " + file + " proves nothing: " + e.getMessage());
      return ExitStatus.FAILED;
    }
  }
}
