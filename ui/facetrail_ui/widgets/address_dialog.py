"""Asks for a network camera's address and login."""

from collections.abc import Callable, Sequence

from PyQt6.QtWidgets import QCompleter, QLineEdit, QVBoxLayout, QWidget

from facetrail.core.errors import InputError
from facetrail.media.address import Address
from facetrail_ui.core.logins import holds_secret, split_login, typed_address
from facetrail_ui.core.wording import sentence
from facetrail_ui.widgets import parts
from facetrail_ui.widgets.dialogs import Dialog
from facetrail_ui.widgets.parts import column, row


class AddressDialog(Dialog):
    def __init__(
        self,
        parent: QWidget,
        recent: Sequence[str],
        then: Callable[[Address], object],
        refused: Address | None = None,
    ) -> None:
        super().__init__(parent, "Network camera")
        self._then = then
        self._length = 0
        recent = [address for address in recent if not holds_secret(address)]
        self.address, self.user, self.password = QLineEdit(), QLineEdit(), QLineEdit()
        self.address.setPlaceholderText("rtsp://192.168.1.20:554/stream")
        self.address.setCompleter(QCompleter(recent, self))
        self.password.setEchoMode(QLineEdit.EchoMode.Password)
        self.problem = parts.label(role="problem", wrap=True)
        self.problem.hide()
        self.main_button = parts.button("Connect", self._connect, "primary")
        self.buttons.addButton(self.main_button, self.buttons.ButtonRole.AcceptRole)
        self.assemble(
            parts.heading("Connect a network camera"),
            _field("Address", self.address),
            row(_field("Username", self.user), _field("Password", self.password)),
            parts.label("The username and password are never saved.", "muted", wrap=True),
            self.problem,
            width=480,
        )
        self.address.textChanged.connect(self._on_typing)
        self.address.editingFinished.connect(self._hide_login)
        self.address.setFocus()
        if refused and not holds_secret(refused.secret_url):
            self.address.setText(refused.secret_url)
            self.password.clear()
            (self.password if self.user.text() else self.user).setFocus()
        elif recent:
            self.address.setText(recent[0])
            self.address.selectAll()

    def _on_typing(self, text: str) -> None:
        pasted, self._length = len(text) > self._length + 1, len(text)
        if pasted:
            self._hide_login()

    def _hide_login(self) -> None:
        """Move a login that is part of the address into its own fields."""
        if login := split_login(self.address.text()):
            self.address.setText(login.address)
            self.user.setText(login.user)
            self.password.setText(login.password)

    def _connect(self) -> None:
        try:
            address = typed_address(self.address.text(), self.user.text(), self.password.text())
        except InputError as error:
            self.problem.setText(sentence(str(error)))
            self.problem.show()
        else:
            self._then(address)
            self.accept()


def _field(title: str, field: QLineEdit) -> QVBoxLayout:
    caption = parts.label(title)
    caption.setBuddy(field)
    field.setAccessibleName(title)
    return column(caption, field, spacing=4)
