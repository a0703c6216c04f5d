// The form for a summary that waits for a person.

import { Button, Difference, bound, html, submits, warning } from "./parts.js";

export function Review({ thread }) {
  const { review } = thread;
  const { seen, waiting, isDeciding } = review;
  const hasChanged = review.hasChanged && !isDeciding;
  const why =
    (isDeciding && "Your decision is being saved.") ||
    (thread.isBusy && "The thread is busy, and this proposal may change.");
  const next = waiting ? "There is a new proposal." : "It is no longer waiting for review.";
  return html`
    <form id="review" aria-labelledby="review-title" data-focus="textarea" onSubmit=${submits(() => review.approve())}>
      <h2 id="review-title">Review this summary</h2>
      <${Difference} id="review-changes" lines=${seen.description.split("\n")} />
      <label for="review-text" class="quiet">Proposed summary. You can change it.</label>
      <textarea id="review-text" rows="6" readonly=${isDeciding} ...${bound(seen, "text")} />
      ${seen.earlier &&
      html`<details><summary>Your version of the earlier proposal</summary><pre dir="auto">${seen.earlier}</pre></details>`}
      ${hasChanged && warning(`This has changed. ${next}`)}
      <div class="row">
        <${Button} type="submit" class="primary"
          why=${hasChanged ? "This has changed." : why}>${review.isEdited ? "Save my version" : "Approve"}<//>
        <${Button} why=${hasChanged ? "This has changed." : why}
          onClick=${() => review.decide({ type: "reject" })}>Reject<//>
        ${hasChanged &&
        html`<button type="button" onClick=${() => review.showWaiting()}>${waiting ? "Show the new proposal" : "Discard"}</button>`}
      </div>
    </form>`;
}
