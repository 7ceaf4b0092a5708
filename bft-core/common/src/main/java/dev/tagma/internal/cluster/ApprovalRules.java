package dev.tagma.internal.cluster;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.text.Text;
import java.util.OptionalInt;

/**
 * How many admins must approve a proposal, and for how long they can.
 *
 * @param threshold the number of approvals, or empty for a majority of however many admins there
 *     are
 * @param proposalSeconds the agreed time after which a proposal lapses
 */
public record ApprovalRules(OptionalInt threshold, int proposalSeconds) implements Encodable {
  public static final int MAX_PROPOSAL_SECONDS = 366 * 86_400;
  public static final ApprovalRules DEFAULT = new ApprovalRules(OptionalInt.empty(), 7 * 86_400);

  private static final String MAJORITY = "majority";

  public ApprovalRules {
    ConfigException.require(
        1 <= proposalSeconds && proposalSeconds <= MAX_PROPOSAL_SECONDS,
        "a proposal's lifetime must be from 1 to " + MAX_PROPOSAL_SECONDS + " seconds");
  }

  static ApprovalRules read(Decoder in) {
    int threshold = in.upTo(Limits.CLIENTS);
    int seconds = in.upTo(MAX_PROPOSAL_SECONDS - 1) + 1;
    return new ApprovalRules(
        threshold == 0 ? OptionalInt.empty() : OptionalInt.of(threshold), seconds);
  }

  /** Parses a threshold as {@link #thresholdText} writes it. */
  public static OptionalInt parseThreshold(String text) {
    if (text.equalsIgnoreCase(MAJORITY)) {
      return OptionalInt.empty();
    }
    ConfigException.require(
        text.matches("[1-9][0-9]{0,3}") && Integer.parseInt(text) <= Limits.CLIENTS,
        "'%s' is neither '%s' nor a number of approvals from 1 to %s"
            .formatted(Text.printable(text), MAJORITY, Limits.CLIENTS));
    return OptionalInt.of(Integer.parseInt(text));
  }

  /** Returns the threshold as a number, or as the word {@code majority}. */
  public String thresholdText() {
    return threshold.isPresent() ? Integer.toString(threshold.getAsInt()) : MAJORITY;
  }

  /** Returns how many of so many admins must approve. A majority of 3 is 2, and of 4 it is 3. */
  public int needed(int admins) {
    return threshold.orElse(admins / 2 + 1);
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(threshold.orElse(0)).number(proposalSeconds - 1L);
  }
}
