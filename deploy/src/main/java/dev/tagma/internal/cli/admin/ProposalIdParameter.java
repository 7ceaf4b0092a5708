package dev.tagma.internal.cli.admin;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.text.Text;
import java.util.HexFormat;
import picocli.CommandLine.Parameters;

/** The parameter that names a proposal. */
final class ProposalIdParameter {
  @Parameters(
      paramLabel = "ID",
      description = "The proposal's id, as 'tagma admin proposals' shows it.")
  private String typed = "";

  /**
   * Returns the id. It must be whole, since a proposer can make two proposals whose ids begin
   * alike.
   */
  Digest get() {
    String id = typed.strip();
    ConfigException.require(
        id.length() == 2 * Digest.BYTES && id.chars().allMatch(HexFormat::isHexDigit),
        "'%s' is no proposal's id, which has %s hexadecimal digits"
            .formatted(Text.printable(id), 2 * Digest.BYTES));
    return Decoder.decode(HexFormat.of().parseHex(id), Digest::read);
  }
}
