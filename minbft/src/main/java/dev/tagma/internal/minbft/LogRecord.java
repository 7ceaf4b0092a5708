package dev.tagma.internal.minbft;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;

/**
 * A record that MinBFT writes to the replica's log. The MinBFT paper does not cover restarts. Here
 * a replica logs each message before it sends it, because a replica that forgets a vote is faulty.
 */
public sealed interface LogRecord extends Encodable {
  int UNCERTIFIED_BUNDLE = 1;
  int RETAINED_MESSAGE = 2;
  int VIEW_ENTERED = 3;
  int QUEUED_BUNDLE = 4;
  int BUNDLE_RETENTION = 5;
  int CARRY_OVER_PLACEHOLDER = 6;

  static LogRecord read(Decoder in) {
    int tag = in.tag();
    return switch (tag) {
      case UNCERTIFIED_BUNDLE -> new UncertifiedBundle(Bundle.read(in));
      case QUEUED_BUNDLE -> new QueuedBundle(Bundle.read(in));
      case RETAINED_MESSAGE -> new RetainedMessage(Message.read(in));
      case VIEW_ENTERED -> new ViewEntered(in.number(), in.flag());
      case BUNDLE_RETENTION -> new BundleRetention(in.number(), in.number());
      case CARRY_OVER_PLACEHOLDER -> new CarryOverPlaceholder(Message.read(in));
      default -> throw Decoder.unknownTag("MinBFT record", tag);
    };
  }

  /**
   * This replica's next bundle, logged before the USIG is asked to certify it. After a crash the
   * replica asks again for the same bundle, so its stream has no gap.
   */
  record UncertifiedBundle(Bundle bundle) implements LogRecord {
    @Override
    public void writeTo(Encoder out) {
      out.tag(UNCERTIFIED_BUNDLE).value(bundle);
    }
  }

  /** A bundle that waits until the USIG has certified the one before it. */
  record QueuedBundle(Bundle bundle) implements LogRecord {
    @Override
    public void writeTo(Encoder out) {
      out.tag(QUEUED_BUNDLE).value(bundle);
    }
  }

  /**
   * A certified bundle, checkpoint certificate or confirm certificate that this replica's
   * view-change evidence may have to include.
   */
  record RetainedMessage(Message message) implements LogRecord {
    @Override
    public void writeTo(Encoder out) {
      out.tag(RETAINED_MESSAGE).value(message);
    }
  }

  /**
   * The placeholder for one of this replica's own bundles. Only a later epoch may need it: see
   * {@link EpochCarryOver}.
   */
  record CarryOverPlaceholder(Message placeholder) implements LogRecord {
    @Override
    public void writeTo(Encoder out) {
      out.tag(CARRY_OVER_PLACEHOLDER).value(placeholder);
    }
  }

  /**
   * Records that this replica has entered a view.
   *
   * @param active whether the replica has installed the view's base, so that the history belongs to
   *     this view from this record on
   */
  record ViewEntered(long view, boolean active) implements LogRecord {
    @Override
    public void writeTo(Encoder out) {
      out.tag(VIEW_ENTERED).number(view).flag(active);
    }
  }

  /**
   * Obliges this replica to keep placeholders for its bundles after {@code afterCounter}, until a
   * checkpoint above {@code lastSlot} is stable. The next epoch can then use that counter value as
   * the stream's start value.
   */
  record BundleRetention(long afterCounter, long lastSlot) implements LogRecord {
    @Override
    public void writeTo(Encoder out) {
      out.tag(BUNDLE_RETENTION).number(afterCounter).number(lastSlot);
    }
  }
}
