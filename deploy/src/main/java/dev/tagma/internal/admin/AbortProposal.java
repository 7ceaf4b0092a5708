package dev.tagma.internal.admin;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.codec.Digest;
import java.util.List;

/**
 * An abort that some admins have approved. Unlike other proposals, it is not in the replicated
 * state, since execution is stuck. Each executor holds the signed approvals in its memory.
 *
 * @param description what the abort would do, as a phrase
 * @param approvers the admins whose signatures have been checked, by name
 */
public record AbortProposal(Digest id, String description, List<ClientId> approvers) {}
