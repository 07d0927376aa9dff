// Added to nbgrader's pages, which would show a missing score as 0, and wait for ever on a refusal.
if (window.roundToPrecision) {
  const round = roundToPrecision;
  roundToPrecision = (number, digits) => (number === null ? "not graded" : round(number, digits));

  $(document).ajaxError((event, response) => {
    const refusal = response.responseJSON?.refusal;
    if (!refusal) return;
    const notice = $("<div class='alert alert-danger refusal'/>").text(refusal);
    const dialog = $("#edit-assignment-modal:visible");
    $(".refusal").remove();
    if (dialog.length) {
      dialog.find(".modal-body").append(notice);
      dialog.find("button.save").text("Save");
    } else {
      createModal("error-modal", "Error", notice);
    }
  });
}
